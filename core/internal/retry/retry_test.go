package retry

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func TestEachStepHasItsOwnRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var segment Counter
		sample := Counter{FirstAtOnce: true}
		for _, c := range []struct {
			counter *Counter
			step    string
			want    []int64 // the milliseconds before each retry
		}{
			{&segment, op.SourceStep, []int64{50, 200, 800}},
			{&sample, "decode", []int64{0}},
			{&sample, op.SourceStep, []int64{0, 50, 200}},
			{&sample, "crop", []int64{0}},
			{&sample, "decode", nil},
		} {
			var pauses []int64
			for start := time.Now(); c.counter.Again(t.Context(), c.step); start = time.Now() {
				pauses = append(pauses, time.Since(start).Milliseconds())
			}
			if !slices.Equal(pauses, c.want) {
				t.Errorf("%s is retried after %v ms, not %v", c.step, pauses, c.want)
			}
		}
	})
}
