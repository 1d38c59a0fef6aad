package core_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
)

func TestResumeRunsNoStepOnConsumedSamples(t *testing.T) {
	for _, steps := range []string{"costly, noise, {batch: 10}", "copies, costly, {batch: 15}"} {
		first := open(t, document(100, steps), core.Options{})
		for range 9 {
			next(t, first)
		}
		w := new(world)
		second := w.open(t, document(100, steps), core.Options{Epochs: 1})
		check(t, second.Restore(checkpoint(t, first), true))
		if digest(epoch(t, second)...) != digest(epoch(t, first)...) {
			t.Error("the rest of the epoch differs")
		}
		if seen := w.seen("costly"); len(seen) == 0 || slices.ContainsFunc(seen, func(key string) bool { return !strings.HasPrefix(key, "s9") || key == "s9" }) {
			t.Errorf("%s ran on %v", steps, seen)
		}
	}
}

func TestACheckpointOfSomethingElseIsRefused(t *testing.T) {
	const steps = "shuffle, add, noise, {batch: 4}"
	l := open(t, document(20, steps), core.Options{})
	next(t, l)
	next(t, l)
	state := checkpoint(t, l)
	for want, other := range map[string]*core.Loader{
		"step add has other parameters": open(t, document(20, "shuffle, {add: 3}, noise, {batch: 4}"), core.Options{}),
		"step noise is gone":            open(t, document(20, "shuffle, add, {batch: 4}"), core.Options{}),
		"another order":                 open(t, document(20, "shuffle, noise, add, {batch: 4}"), core.Options{}),
		"was 20 and is now 21":          open(t, document(21, steps), core.Options{}),
		"the data has changed":          (&world{version: 1}).open(t, document(20, steps), core.Options{}),
		"the seed was 7":                open(t, document(20, steps), core.Options{Seed: new(uint64(8))}),
		"global batch size":             open(t, document(20, steps), core.Options{WorldSize: 2}),
	} {
		wantError(t, other.Restore(state, true), want, "strict=False")
		check(t, other.Restore(state, false))
		if b := next(t, other); b.Index != 2 && (want != "global batch size" || b.Index != 1) {
			t.Errorf("%s: resumed at batch %d", want, b.Index)
		}
	}
	check(t, open(t, document(20, "shuffle, {add: 2}, noise, {batch: 4}", "tuning: {workers: 3}"), core.Options{}).Restore(state, true))
	wantError(t, l.Restore(state[:40], true), "not a checkpoint")
	wantError(t, l.Restore([]byte(`{"format":"checkpoint","version":2}`), true), "version 2", "newer engine")
}

const frozenSteps = "shuffle, {any_order: [noise, crop]}, copies, pairs, {batch: 3}"

// The files in testdata were written by version 1, and never change.
func TestFrozenFormatsStillOpen(t *testing.T) {
	state, err := os.ReadFile("testdata/checkpoint-v1.json")
	check(t, err)
	saved, err := os.ReadFile("testdata/plan-v1.json")
	check(t, err)
	for _, o := range []core.Options{{Optimize: "none"}, {Plan: saved}} {
		l := open(t, document(40, frozenSteps), o)
		if o.Plan == nil {
			check(t, l.Restore(state, true))
		} else {
			next(t, l)
			next(t, l)
		}
		if got := digest(epoch(t, l)...); got != "d6afda0099d2fab8e27c5c92f1c3a745132bd92246ddf7a831f0131ca91dad36" {
			t.Errorf("got %s", got)
		}
	}
	_, err = new(world).try(t, document(40, "add, "+frozenSteps), core.Options{Plan: saved})
	wantError(t, err, "saved plan is for another pipeline", "step add is new")
}

func FuzzRestore(f *testing.F) {
	state, err := os.ReadFile("testdata/checkpoint-v1.json")
	check(f, err)
	f.Add(state)
	f.Fuzz(func(t *testing.T, state []byte) {
		l := open(t, document(40, frozenSteps), core.Options{})
		if l.Restore(state, false) == nil {
			check(t, l.Restore(checkpoint(t, l), true))
		}
	})
}
