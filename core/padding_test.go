package core_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
)

func TestARankWhoseSamplesAllFailAfterAStreamStepKeepsStep(t *testing.T) {
	text := document(16, "pairs, noise, {batch: 2}", "on_error: {skip: {max_fraction: 0.9}}")
	// Rank 0's pairs have the keys s0, s4, s8 and s12, and rank 1's s1, s5, s9 and s13.
	failing := func(keys ...string) *world {
		return &world{before: func(step, key string) error {
			if step == "noise" && slices.Contains(keys, key) {
				return errors.New("bad")
			}
			return nil
		}}
	}
	o := core.Options{WorldSize: 2, StepsPerEpoch: 2}
	for name, c := range map[string]struct {
		bad          []string
		at           int
		filler, real []int64
	}{
		"the first batch": {[]string{"s0", "s4"}, 0, []int64{8, 8}, []int64{8, 12}},
		"a later batch":   {[]string{"s8", "s12"}, 1, []int64{0, 0}, []int64{0, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			batches := epoch(t, failing(c.bad...).open(t, text, o))
			if len(batches) != 2 || !slices.Equal(ints(batches[c.at], "id"), c.filler) || !slices.Equal(realIDs(batches...), c.real) {
				t.Fatalf("%d batches, with the real samples %v", len(batches), realIDs(batches...))
			}
			first, resumed := failing(c.bad...).open(t, text, o), failing(c.bad...).open(t, text, o)
			next(t, first)
			check(t, resumed.Restore(checkpoint(t, first), true))
			if digest(next(t, resumed)) != digest(batches[1]) {
				t.Error("a resumed run pads with another sample")
			}
		})
	}
	all := &world{before: func(step, _ string) error {
		if step == "noise" {
			return errors.New("bad")
		}
		return nil
	}}
	wantError(t, failure(all.open(t, text, o)), "step noise failed", "bad")
}
