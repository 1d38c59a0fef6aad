package core_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// watcher is a rule that changes nothing, and keeps the plan that it was shown.
type watcher struct{ text *string }

func (watcher) Name() string { return "watcher" }

func (w watcher) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	*w.text = strings.ReplaceAll(p.String(), " -> i64[?]", "")
	return plan.Decision{}, nil
}

func TestRewrites(t *testing.T) {
	for steps, want := range map[string]string{
		"add, add, crop, noise":                                  "numbers; crop; add; add#2; noise",
		"noise, crop":                                            "numbers; noise; crop",
		"add, {crop: {}, after: [add]}":                          "numbers; add; crop",
		"costly, noise, coin, keep_x":                            "numbers; coin -> fewer samples; costly; noise; keep_x -> fewer samples",
		"noise, keep_id, shuffle":                                "numbers; shuffle (on indexes); keep_id (on indexes); noise",
		"copies, noise, coin":                                    "numbers; copies; coin -> fewer samples; noise",
		"costly, noise, only_id":                                 "numbers (only id); only_id -> id",
		"{any_order: [costly, noise, crop, {crop: 4}]}":          "numbers; crop#2; crop; costly; noise",
		"{any_order: [costly, noise, {crop: {}, after: noise}]}": "numbers; noise; crop; costly",
		"{any_order: [{costly: {}, after: noise}, noise]}":       "numbers; noise; costly",
		"{any_order: [noise, costly]}, {any_order: [crop]}":      "numbers; noise; costly; crop",
		"{any_order: [costly, keep_x]}":                          "numbers; keep_x -> fewer samples; costly",
	} {
		var got string
		l := open(t, "source: {numbers: {n: 40, width: 64}}\nsteps: ["+steps+"]", core.Options{Rules: []plan.Rule{watcher{&got}}})
		_, err := l.SavePlan()
		check(t, err)
		if got = strings.ReplaceAll(got, "\n", "; "); got != want {
			t.Errorf("%s\n got %s\nwant %s", steps, got, want)
		}
	}
}

func TestUnusedFieldsAreNeverRead(t *testing.T) {
	w := failing(op.SourceStep, errBad, "s1")
	if ids := realIDs(epoch(t, w.open(t, document(4, "costly, only_id, {batch: 4}"), core.Options{Optimize: "none"}))...); len(ids) != 4 {
		t.Errorf("got %v", ids)
	}
}

func TestACheckpointPinsTheOrder(t *testing.T) {
	text := document(40, "{any_order: [noise, crop]}, {batch: 4}")
	written, chosen := open(t, text, core.Options{Optimize: "none"}), open(t, text, core.Options{})
	if digest(next(t, written)) == digest(next(t, chosen)) {
		t.Fatal("the order was not changed")
	}
	check(t, chosen.Restore(checkpoint(t, written), true))
	if digest(next(t, written)) != digest(next(t, chosen)) {
		t.Error("the resumed loader runs another order")
	}
}

type breaker struct{}

func (breaker) Name() string { return "breaker" }

func (breaker) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	p.CacheAfter = "noise"
	return plan.Decision{Applied: true}, nil
}

func TestThePlanIsCheckedAfterEachRule(t *testing.T) {
	wantError(t, failure(open(t, document(4, "noise"), core.Options{Rules: []plan.Rule{breaker{}}})), "rule breaker", "noise cannot be cached")
}

func TestExplain(t *testing.T) {
	l := open(t, "source: {numbers: {n: 50, width: 64}}\nsteps: [shuffle, costly, {crop: 8}, {noise: {}, id: 'a \"b\"'}, {batch: 5}]", core.Options{Workers: 2})
	e, err := l.Explain(context.Background(), true)
	check(t, err)
	text := e.String()
	for _, part := range []string{
		"samples/s on 2 workers", "Bottleneck: the kernel that starts at costly", "measured", "┌ costly", "(cache)",
		"fuse_steps: 3 steps from costly", "cache_prefix: after costly", "100% of the samples fit", "offload: no remote workers",
		"any_order around the steps from costly to",
	} {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
	if slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return utf8.RuneCountInString(line) > 100 }) {
		t.Errorf("too wide:\n%s", text)
	}
	if dot := e.Graphviz(); !strings.Contains(dot, `label="a \"b\""`) || !strings.Contains(dot, "cluster_kernel1") {
		t.Errorf("got\n%s", dot)
	}
	if epoch, batch := l.Position(); epoch+batch+l.Stats().Samples != 0 {
		t.Error("explain moved the loader")
	}
	epoch(t, l)
	if stats := l.Stats(); !strings.Contains(stats.Bottleneck, "costly") || stats.WaitSeconds <= 0 || stats.Samples != 50 {
		t.Errorf("got %s", stats)
	}
}

func TestPreviewReplaysASample(t *testing.T) {
	l := failing("crop", errBad, "s4").open(t, document(9, "noise, crop, {batch: 1}"), core.Options{})
	traces, err := l.Preview(context.Background(), core.PreviewOptions{Key: "s0", Epoch: 3})
	check(t, err)
	l.SeekEpoch(3)
	if steps := traces[0].Steps; len(steps) != 3 || string(steps[2].Samples[0].Get("x").Data) != string(next(t, l).Get("x").Data) {
		t.Errorf("got %+v", steps)
	}
	if traces, _ = l.Preview(context.Background(), core.PreviewOptions{Count: 5}); !errors.Is(traces[4].Steps[2].Err, errBad) {
		t.Errorf("got %+v", traces[4])
	}
	_, err = l.Preview(context.Background(), core.PreviewOptions{Key: "4"})
	wantError(t, err, `keys look like "s0"`)
}

func TestBadPipelinesFailBeforeAnyRead(t *testing.T) {
	for steps, want := range map[string]string{
		"nois":                       `3:9: unknown operator "nois"; did you mean "noise"?`,
		"{crop: {m: 1}}":             `3:17: crop: unknown parameter "m"; did you mean "n"?`,
		"{crop: {n: two}}":           `3:17: crop: parameter n must be an integer, not "two"`,
		"{crop: {}, field: y}":       `3:10: crop: unknown field "y"; did you mean "x"?`,
		"only_id, noise":             `noise: unknown field "x"`,
		"batch":                      "parameter size is required",
		"{batch: 0}":                 "must be at least 1",
		"mix":                        "must come after batch",
		"{batch: 2}, shuffle":        "only a map can follow batch",
		"{batch: 2}, {batch: 2}":     "only a map can follow batch",
		"{any_order: [shuffle]}":     "only maps and filters",
		"{both: {steps: [coin]}}":    "only a map can stand inside both",
		"{both: {steps: [nois]}}":    "3:25: unknown operator",
		"{add: , after: crop}, crop": "only steps inside one any_order move",
		"{any_order: [{add: , after: crop}, {crop: , after: add}]}": "forms a circle",
		"{batch: {size: 2, fields: {xs: list}}}":                    `unknown field "xs"`,
		"{batch: {size: 2, fields: {x: {pad: 1}}}}":                 `unknown parameter "pad"`,
	} {
		w := new(world)
		_, err := w.try(t, document(5, steps), core.Options{})
		wantError(t, err, "p.yaml:3:", want)
		if _, ok := errors.AsType[*pipeline.Error](err); !ok || len(w.calls) > 0 {
			t.Errorf("%s: got a %T after %v", steps, err, w.calls)
		}
	}
	for want, o := range map[string]core.Options{`did you mean "fuse"`: {Optimize: "cache,fuze"}, "rank 2": {Rank: 2, WorldSize: 2}, "negative": {Workers: -1}} {
		_, err := new(world).try(t, document(5, ""), o)
		wantError(t, err, want)
	}
}
