package core_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
)

func failing(step string, err error, keys ...string) *world {
	return &world{before: func(s, key string) error {
		if s == step && slices.Contains(keys, key) {
			return err
		}
		return nil
	}}
}

var errBad = errors.New("bad sample")

func TestTheFirstBadSampleFailsTheRun(t *testing.T) {
	for _, steps := range []string{"add, noise, {batch: 4}", "keep_x, add, noise, {batch: 2}"} {
		l := failing("noise", errBad, "s8", "s10", "s16").open(t, document(20, steps), core.Options{Workers: 7})
		for range 2 {
			err := failure(l)
			wantError(t, err, "step noise failed on s8 (epoch 0)\n  bad sample")
			if _, batch := l.Position(); batch != 2 || !errors.Is(err, errBad) {
				t.Errorf("stopped at batch %d with %v", batch, err)
			}
		}
	}
}

func TestSkipsLeaveBatchesShortUpToTheLimit(t *testing.T) {
	text := document(100, "add, {batch: 10}", "on_error: {skip: {max_fraction: 0.03}}")
	l := failing("add", errBad, "s1", "s2", "s95").open(t, text, core.Options{})
	for range 2 {
		batches := epoch(t, l)
		if len(batches) != 10 || !slices.Equal(ints(batches[0], "id"), []int64{0, 3, 4, 5, 6, 7, 8, 9}) || batches[0].Skipped != 2 || batches[9].Size != 9 {
			t.Fatalf("got %v", realIDs(batches...))
		}
	}
	if skipped := l.Stats().Skipped; skipped != 6 {
		t.Errorf("counted %d skips", skipped)
	}

	w := failing("add", errBad, "s1", "s2", "s3", "s95")
	before, after := w.open(t, text, core.Options{}), w.open(t, text, core.Options{})
	next(t, before)
	check(t, after.Restore(checkpoint(t, before), true))
	wantError(t, failure(after), "s95", "more than the 3 of 100")
}

func TestPassingFaultsAreRetriedAndLastingOnesNeverSkipped(t *testing.T) {
	for _, step := range []string{op.SourceStep, "noise"} {
		for _, steps := range []string{"add, noise, {batch: 8}", "copies, add, noise, {batch: 8}"} {
			text := document(200, steps, "on_error: {skip: {max_fraction: 1}}")
			var failed sync.Map
			flaky := &world{before: func(s, key string) error {
				if _, again := failed.LoadOrStore(s+key, true); s == step && key == "s153" && !again {
					return op.Transient(errors.New("killed"))
				}
				return nil
			}}
			l := flaky.open(t, text, core.Options{Optimize: "fuse"})
			if digest(epoch(t, l)...) != digest(epoch(t, open(t, text, core.Options{}))...) || l.Stats().Retries == 0 {
				t.Errorf("%s, %s: a retry changed the batches, or none was counted", step, steps)
			}
			lasting := failing(step, op.Transient(errors.New("killed")), "s153").open(t, text, core.Options{})
			wantError(t, failure(lasting), "step "+step+" failed on s153", "killed", "retried alone")
		}
	}
}

func TestARetryThatMeetsAnotherStepsFaultIsRetriedToo(t *testing.T) {
	var failed sync.Map
	w := &world{before: func(step, key string) error {
		if _, again := failed.LoadOrStore(step+key, true); key == "s3" && !again {
			return op.Transient(errors.New("killed"))
		}
		return nil
	}}
	text := document(8, "add, noise, {batch: 4}")
	if digest(epoch(t, w.open(t, text, core.Options{Optimize: "none"}))...) != digest(epoch(t, open(t, text, core.Options{}))...) {
		t.Error("the retries changed the batches")
	}
}

func TestAnEndlessStreamThatPassesNothingIsAnError(t *testing.T) {
	l := failing("add", errBad, "s0").open(t, document(1, "keep_x, add, {batch: 2}", "on_error: {skip: {max_fraction: 1}}"), core.Options{StepsPerEpoch: 2})
	wantError(t, failure(l), "more than the 4")
	wantError(t, failure(open(t, document(1, "copies, {batch: 2}"), core.Options{StepsPerEpoch: 2})), "can never be filled")
}

func TestRaggedFields(t *testing.T) {
	wantError(t, failure(open(t, document(6, "ragged, {batch: 3}"), core.Options{Workers: 3})),
		"step batch failed on s1", "i64[2] here, but i64[1] in s0", "list", "pad_value")

	b := next(t, open(t, document(6, "ragged, {batch: {size: 3, fields: {x: {pad_value: -1, multiple_of: 4, lengths: n}}}}"), core.Options{}))
	if !slices.Equal(ints(b, "x"), []int64{0, -1, -1, -1, 1000, 1001, -1, -1, 2000, 2001, 2002, -1}) || !slices.Equal(ints(b, "n"), []int64{1, 2, 3}) {
		t.Errorf("got %v with lengths %v", ints(b, "x"), ints(b, "n"))
	}
	b = next(t, open(t, document(6, "ragged, {batch: {size: 3, fields: {x: list}}}"), core.Options{}))
	if items := b.Get("x").Items; len(items) != 3 || items[2].Shape.Len() != 3 {
		t.Errorf("got %v", items)
	}
}

func TestCloseAndCancelInterruptNext(t *testing.T) {
	entered, release := make(chan bool, 100), make(chan bool)
	w := &world{before: func(string, string) error { entered <- true; <-release; return nil }}
	l := w.open(t, document(4, "{batch: 4}"), core.Options{})
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-entered; cancel() }()
	if _, err := l.Next(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	interrupted := make(chan error)
	go func() { _, err := l.Next(context.Background()); close(release); interrupted <- err }()
	time.Sleep(10 * time.Millisecond)
	check(t, l.Close())
	if <-interrupted == nil {
		t.Error("a closed loader gave a batch")
	}
}

func TestAnEndlessRepeatThatPassesNothingFails(t *testing.T) {
	wantError(t, failure(open(t, document(1, "{add: {n: 1000}}, keep_x, repeat, {take: 3}"), core.Options{})), "none of the last")
}

type timeLimit struct{ error }

func (timeLimit) TimeLimit() {}

// Each try of such a sample takes a whole time limit, and a worker's tries come one after another.
func TestSamplesThatNeverEndAreTriedTwiceInAll(t *testing.T) {
	for _, c := range []struct{ steps, optimize string }{
		{"costly, {batch: 32}", "none"},
		{"costly, keep_x, {batch: 32}", "none"},
		{"costly, {batch: 32}", "cache"}, // The check of determinism meets them first.
	} {
		w := &world{
			before: func(step, _ string) error {
				if step == "costly" {
					return op.Transient(timeLimit{errBad})
				}
				return nil
			},
			alter: func(p *op.Provider) {
				for i := range p.Operators {
					p.Operators[i].Code = "a plugin's"
				}
			},
		}
		err := failure(w.open(t, document(32, c.steps), core.Options{Workers: 1, Optimize: c.optimize}))
		wantError(t, err, "step costly failed on s", "failed again when retried alone")
		// A lane may have begun on its next parcels, which the failure does not wait for.
		if tries := w.seen("costly"); len(tries) != 2 && !strings.Contains(c.steps, "keep_x") || tries[0] != tries[1] {
			t.Errorf("%+v: tried %v", c, tries)
		}
	}
}
