package optimize

import (
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

type oneKernel struct{}

func (oneKernel) Fuse(run []*op.Step) (op.Fused, int) { return op.Fused{}, len(run) }

// recipe has the shape of an image pipeline: it shrinks its samples, and then makes them four times as large.
// Alone, the last two steps cost more than to send their result. Fused, they cost far less.
func recipe(scale float64, fuse bool) Offload {
	r := Offload{Plan: &plan.Plan{Fuse: fuse}, Profile: plan.Profile{op.SourceStep: {Nanos: 40e3, SampleBytes: 110e3}}, Cores: 1}
	for _, s := range []struct {
		id                  string
		nanos, fused, bytes float64
	}{{"decode", 1300e3, 750e3, 560e3}, {"crop", 140e3, 130e3, 150e3}, {"float", 200e3, 30e3, 600e3}, {"transpose", 400e3, 0, 600e3}} {
		r.Plan.Steps = append(r.Plan.Steps, &plan.Node{
			ID: s.id, Operator: op.Operator{Spec: op.Spec{Kind: op.Map}},
			Step: &op.Step{Place: op.Builtin, Kernel: op.KernelFunc(nil), Fuser: oneKernel{}},
		})
		m := plan.Measure{Nanos: scale * s.nanos, SampleBytes: s.bytes, Selectivity: 1}
		if fuse {
			m.FusedNanos = scale * s.fused
		}
		r.Profile[s.id] = m
	}
	return r
}

func TestOffloadCuts(t *testing.T) {
	only := func(r Offload) Offload { r.Only = true; return r }
	opensFiles := recipe(1, true)
	opensFiles.Plan.Steps[1].Operator.Spec.Params = []op.Param{{Name: "root", Type: op.Path}}
	cached := func(after string) Offload {
		r := recipe(30, true)
		r.Plan.CacheAfter, r.Profile["transpose"] = after, plan.Measure{Nanos: 12e6, FusedNanos: 800e3, SampleBytes: 600e3, Selectivity: 1}
		return r
	}
	fast, slow := control.Worker{Cores: 1, Reads: true, Link: control.UsualLink}, control.Worker{Cores: 1, Reads: true, Link: control.Link{Bandwidth: 0.01}}
	for name, c := range map[string]struct {
		rule    Offload
		worker  control.Worker
		applied bool
		reason  string
	}{
		"where the data is small":  {recipe(1, true), fast, true, "runs decode to crop and reads the source itself; 150 kB"},
		"also to spare the cores":  {only(recipe(1, true)), fast, true, "runs decode to crop and"},
		"later without fusion":     {only(recipe(1, false)), fast, true, "runs decode to transpose and"},
		"with the bytes sent":      {recipe(1, true), control.Worker{Cores: 1, Link: control.UsualLink}, true, "is sent the samples; 260 kB"},
		"not when cheap":           {recipe(0.1, true), fast, false, "would still take"},
		"not over a slow link":     {recipe(1, true), slow, false, "15000 µs to cross the link at 10 MB/s"},
		"unless costly":            {recipe(10, true), slow, true, "runs decode to crop"},
		"or asked to":              {only(recipe(1, true)), slow, true, "runs decode to crop"},
		"as small without a cache": {cached(""), fast, true, "runs decode to crop and"},
		"at the cache point":       {cached("float"), fast, true, "runs decode to float and"},
		"unless that is far off":   {cached("decode"), slow, true, "runs decode to crop and"},
		"after a refused step": {
			recipe(100, false), control.Worker{Cores: 1, Link: control.UsualLink, Refusals: []string{"no", "", "", ""}}, true, "runs crop to transpose",
		},
		"before a step that opens files": {only(opensFiles), fast, true, "crop stays local: it opens files"},
	} {
		if _, d := c.rule.Place(c.worker, 1); d.Applied != c.applied || !strings.Contains(d.Reason, c.reason) {
			t.Errorf("%s: %+v", name, d)
		}
	}
}
