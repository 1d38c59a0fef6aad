package core_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core"
)

func mergeRanks(t tester, loaders []*core.Loader) ([]byte, error) {
	var states [][]byte
	for _, l := range loaders {
		states = append(states, checkpoint(t, l))
	}
	return core.MergeCheckpoints(states...)
}

func TestRanksOfAnExactPassResumeWhereEachStood(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SampledFrom([]string{"shuffle", "shuffle, coin", "copies, {shuffle: {window: 3}}"}).Draw(t, "steps")
		text := document(rapid.IntRange(1, 30).Draw(t, "samples"), fmt.Sprintf("%s, {batch: %d}", steps, rapid.IntRange(1, 4).Draw(t, "size")))
		o := core.Options{WorldSize: rapid.IntRange(2, 4).Draw(t, "world"), Uneven: true}
		running := ranks(t, text, o)
		for _, l := range running {
			for range rapid.IntRange(0, 8).Draw(t, "calls") {
				if next(t, l) == nil {
					break
				}
			}
		}
		merged, err := mergeRanks(t, running)
		check(t, err)
		for rank, resumed := range ranks(t, text, o) {
			check(t, resumed.Restore(merged, true))
			rest := func(l *core.Loader) (ids []int64) {
				for at, _ := l.Position(); at < 2; at, _ = l.Position() {
					ids = append(ids, realIDs(epoch(t, l)...)...)
				}
				return ids
			}
			if got, want := rest(resumed), rest(running[rank]); !slices.Equal(got, want) {
				t.Fatalf("rank %d: got %v, want %v, from %s", rank, got, want, merged)
			}
		}
	})
}

func TestRanksAtDifferentStepsNeedTheirWorldSize(t *testing.T) {
	loaders := ranks(t, document(20, "{batch: 2}"), core.Options{WorldSize: 2, Uneven: true})
	next(t, loaders[0])
	epoch(t, loaders[1])
	merged, err := mergeRanks(t, loaders)
	check(t, err)
	alone := open(t, document(20, "{batch: 4}"), core.Options{WorldSize: 1})
	wantError(t, alone.Restore(merged, true), "different steps", "strict=False")
	check(t, alone.Restore(merged, false))
	if left := len(epoch(t, alone)); left != 4 {
		t.Errorf("%d batches were left", left)
	}
}

func TestRanksInStepMergeAcrossTheEndOfAnEpoch(t *testing.T) {
	for steps, perEpoch := range map[string]int64{"shuffle": 0, "coin": 3} {
		loaders := ranks(t, document(11, steps+", {batch: 2}"), core.Options{WorldSize: 2, StepsPerEpoch: perEpoch})
		epoch(t, loaders[0])
		for range 3 {
			_, err := mergeRanks(t, loaders)
			wantError(t, err, "same step")
			next(t, loaders[1])
		}
		merged, err := mergeRanks(t, loaders)
		check(t, err)
		want := realIDs(epoch(t, loaders[0])...)
		check(t, loaders[0].Restore(merged, true))
		if left, got := epoch(t, loaders[0]), realIDs(epoch(t, loaders[0])...); len(left) > 0 || !slices.Equal(got, want) {
			t.Errorf("%s: %d batches were left, and then came %v for %v", steps, len(left), got, want)
		}
	}
}

func TestLeastPaddingGivesTheRowsOfADistributedSampler(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, size := rapid.IntRange(1, 40).Draw(t, "samples"), rapid.IntRange(1, 6).Draw(t, "size")
		o := core.Options{WorldSize: rapid.IntRange(2, 5).Draw(t, "world"), LeastPadding: true}
		var ids []int64
		for _, l := range ranks(t, document(n, fmt.Sprintf("shuffle, {batch: %d}", size)), o) {
			batches, left := epoch(t, l), (n+o.WorldSize-1)/o.WorldSize
			for _, b := range batches {
				if rows := len(ints(b, "id")); rows != min(left, size) {
					t.Fatalf("a batch of %d, with %d rows left", rows, left)
				}
				left -= min(left, size)
			}
			if left > 0 {
				t.Fatalf("%d rows are missing", left)
			}
			ids = append(ids, realIDs(batches...)...)
		}
		if slices.Sort(ids); !slices.Equal(ids, count(int64(n))) {
			t.Fatalf("got %v", ids)
		}
	})
}
