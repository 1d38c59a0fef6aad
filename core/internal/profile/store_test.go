package profile

import (
	"maps"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// testdata/profiles-v1 is frozen.
func TestTheFrozenProfileStillLoads(t *testing.T) {
	want := plan.Profile{
		op.SourceStep: {Nanos: 1000, BytesOut: 64, SampleBytes: 64, Selectivity: 1},
		"aug.cutout":  {Nanos: 2000, FusedNanos: 2500, BytesIn: 64, BytesOut: 32, SampleBytes: 40, Selectivity: 0.5, Instructions: 900},
	}
	if got := (Store{Dir: "testdata"}).Load("frozen"); !maps.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
