package core_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core"
)

func ranks(t tester, text string, o core.Options) (loaders []*core.Loader) {
	o.LocalRanks = o.WorldSize // It spares each loader a search for its neighbours.
	for o.Rank = 0; o.Rank < o.WorldSize; o.Rank++ {
		loaders = append(loaders, open(t, text, o))
	}
	return loaders
}

// step joins the next batch of each rank. It is empty at the end of an epoch.
func step(t tester, loaders []*core.Loader) (values []int64) {
	for _, l := range loaders {
		if b := next(t, l); b != nil {
			values = append(values, ints(b, "x")...)
		}
	}
	return values
}

func TestRanksTakeEqualStepsAndEachSampleOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, size := rapid.IntRange(1, 40).Draw(t, "samples"), rapid.IntRange(1, 6).Draw(t, "size")
		pad := rapid.SampledFrom([]string{"", ", pad: false"}).Draw(t, "pad")
		o := core.Options{WorldSize: rapid.IntRange(2, 5).Draw(t, "world"), Uneven: rapid.Bool().Draw(t, "uneven")}
		var ids []int64
		for _, l := range ranks(t, document(n, fmt.Sprintf("shuffle, {batch: {size: %d%s}}", size, pad)), o) {
			batches := epoch(t, l)
			global := size * o.WorldSize
			if length, _ := l.Len(); int(length) != len(batches) || (!o.Uneven && len(batches) != (n+global-1)/global) {
				t.Fatalf("%d batches, and a length of %d", len(batches), length)
			}
			for _, b := range batches {
				if padded := pad == "" && !o.Uneven; padded != (b.Get("valid") != nil) || (padded && len(ints(b, "id")) != size) {
					t.Fatalf("a batch of %d, with valid %v", len(ints(b, "id")), b.Get("valid"))
				}
				for i, id := range ints(b, "id") {
					if ints(b, "x")[4*i] != 1000*id || string(b.Get("key").Items[i].Data) != fmt.Sprint("s", id) {
						t.Fatalf("row %d is not a real sample", i)
					}
				}
			}
			ids = append(ids, realIDs(batches...)...)
		}
		if slices.Sort(ids); !slices.Equal(ids, count(int64(n))) {
			t.Fatalf("got %v", ids)
		}
	})
}

func TestAnotherWorldSizeResumesTheSameGlobalBatches(t *testing.T) {
	for name, c := range map[string]struct {
		steps    string
		perEpoch int64
	}{
		"one to one":         {"shuffle, noise", 0},
		"one to one, cut":    {"shuffle, noise", 5},
		"filter":             {"shuffle, coin, noise", 5},
		"flat-map and state": {"copies, noise, pairs, {shuffle: {window: 5}}, noise", 5},
	} {
		t.Run(name, func(t *testing.T) {
			world := func(size int) []*core.Loader {
				text := document(48, fmt.Sprintf("%s, {batch: %d}", c.steps, 8/size))
				return ranks(t, text, core.Options{WorldSize: size, StepsPerEpoch: c.perEpoch})
			}
			unbroken, running := world(4), world(4)
			for _, size := range []int{2, 1, 4, 2} {
				for range 4 {
					if got, want := step(t, running), step(t, unbroken); !slices.Equal(got, want) {
						t.Fatalf("before a world of %d: got %v, want %v", size, got, want)
					}
				}
				var states [][]byte
				for _, l := range running {
					states = append(states, checkpoint(t, l))
				}
				merged, err := core.MergeCheckpoints(states...)
				check(t, err)
				running = world(size)
				for _, l := range running {
					check(t, l.Restore(merged, true))
				}
			}
		})
	}
}

func TestStepsThatChangeCountsNeedAChoiceWithSeveralRanks(t *testing.T) {
	text := document(30, "keep_x, {batch: 4}")
	_, err := new(world).try(t, text, core.Options{WorldSize: 2})
	wantError(t, err, "p.yaml:3:9", "steps_per_epoch", "even=False")

	loaders := ranks(t, text, core.Options{WorldSize: 3, Uneven: true})
	ids := realIDs(slices.Concat(epoch(t, loaders[0]), epoch(t, loaders[1]), epoch(t, loaders[2]))...)
	if slices.Sort(ids); len(slices.Compact(ids)) != 15 || ids[14] != 28 {
		t.Errorf("got %v", ids)
	}
	next(t, loaders[0])
	wantError(t, loaders[1].Restore(checkpoint(t, loaders[0]), true), "lacks lane 1", "gather_state")
}

func TestAFilterOnMetadataKeepsTheLength(t *testing.T) {
	w := new(world)
	l := w.open(t, document(30, "shuffle, noise, {keep_id: 3}, {batch: 2}"), core.Options{WorldSize: 2, Epochs: 1})
	if n, known := l.Len(); n != 3 || !known || len(epoch(t, l)) != 3 || len(w.seen("source")) != 6 {
		t.Errorf("a length of %d, %v, after reading %v", n, known, w.seen("source"))
	}
}

func TestARankWhoseSamplesAllFailKeepsStep(t *testing.T) {
	w := &world{before: func(_, key string) error {
		if key == "s0" || key == "s1" {
			return errors.New("bad")
		}
		return nil
	}}
	l := w.open(t, document(8, "{batch: {size: 2, drop_last: true}}", "on_error: {skip: {max_fraction: 0.5}}"), core.Options{WorldSize: 2})
	if batches := epoch(t, l); len(batches) != 2 || !slices.Equal(ints(batches[0], "id"), []int64{2, 2}) || !slices.Equal(realIDs(batches...), []int64{4, 5}) {
		t.Errorf("got %v", realIDs(batches...))
	}
}

func TestSeekingGivesTheEpochThatReadingOnWould(t *testing.T) {
	for _, o := range []core.Options{{}, {StepsPerEpoch: 3}} {
		for _, steps := range []string{"shuffle, noise, {batch: 4}", "shuffle, coin, pairs, {batch: 2}"} {
			straight, jumping := open(t, document(21, steps), o), open(t, document(21, steps), o)
			want := []string{digest(epoch(t, straight)...), digest(epoch(t, straight)...), digest(epoch(t, straight)...)}
			if want[0] == want[1] {
				t.Error("two epochs are the same")
			}
			for _, e := range []int64{2, 0, 1, 1} {
				jumping.SeekEpoch(e)
				if digest(epoch(t, jumping)...) != want[e] {
					t.Errorf("%s, %+v: epoch %d differs", steps, o, e)
				}
				next(t, jumping)
			}
		}
	}
}

func TestSeedAndEpochDoNotAddUp(t *testing.T) {
	a := open(t, document(20, "shuffle, noise, {batch: 20}"), core.Options{Seed: new(uint64(1))})
	b := open(t, document(20, "shuffle, noise, {batch: 20}"), core.Options{Seed: new(uint64(0))})
	b.SeekEpoch(1)
	if digest(next(t, a)) == digest(next(t, b)) {
		t.Error("seed 1, epoch 0 equals seed 0, epoch 1")
	}
}
