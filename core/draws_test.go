package core_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func labelled(s *store, label func(id int64) int64) *store {
	s.label = func(id int64) record.Value { return record.NewScalar(label(id)) }
	return s
}

func TestDrawsFollowTheWeights(t *testing.T) {
	const draws = 40_000
	// The fourth segment has no weight, and the second has most of it.
	weight := func(id int64) int64 {
		return []int64{1, 30, 2, 0, 1, 1, 3, 1, 1, 1, 2, 1}[id/10] * (id % 3)
	}
	for _, scatter := range []bool{false, true} {
		for _, world := range []int{1, 3} {
			s := labelled(evenStore(12, 10), weight)
			s.extent.Scatter = scatter
			steps := fmt.Sprintf("{weighted: {field: label, count: %d}}, only_id, {batch: 1000}", draws)
			counts := make([]float64, s.len())
			ids := flatten(s.ranks(t, world, 0, steps, core.Options{Optimize: "prefetch"}))
			for _, id := range ids {
				counts[id]++
			}
			var total, chiSquare, cells float64
			for id := range s.len() {
				total += float64(weight(id))
			}
			for id, got := range counts {
				if want := draws * float64(weight(int64(id))) / total; want > 0 {
					chiSquare, cells = chiSquare+(got-want)*(got-want)/want, cells+1
				} else if got > 0 {
					t.Errorf("sample %d has no weight, but came %v times", id, got)
				}
			}
			if len(ids) != draws || math.Abs(chiSquare-cells) > 4*math.Sqrt(2*cells) {
				t.Errorf("scatter %v, %d ranks: %d draws with a chi-square of %.0f in %v cells", scatter, world, len(ids), chiSquare, cells)
			}
		}
	}
}

func TestARareClassInOneSegmentComesInEveryBatchForFewLoads(t *testing.T) {
	const segments, size, world = 200, 50, 2
	s := labelled(evenStore(segments, size), func(id int64) int64 { return min(id/size, 1) })
	for rank, batches := range s.ranks(t, world, 0, "balance, {batch: 100}", core.Options{Optimize: "prefetch"}) {
		for step, ids := range batches {
			if rare := len(slices.DeleteFunc(ids, func(id int64) bool { return id >= size })); rare < 10 || rare > 90 {
				t.Errorf("rank %d has %d of 100 from the rare class in step %d", rank, rare, step)
			}
		}
	}
	// Each rank first reads the labels.
	if loads := s.loaded() - world*segments; loads > segments*5/4 {
		t.Errorf("an epoch over %d segments took %d loads", segments, loads)
	}
}

func TestEachDrawOfASampleHasItsOwnRandomNumbers(t *testing.T) {
	for _, scatter := range []bool{false, true} {
		s := labelled(evenStore(2, 1), func(id int64) int64 { return id })
		s.extent.Scatter = scatter
		l := s.open(t, "{balance: {count: 100}}, {repeat: 2}, costly, noise, {batch: 1}", core.Options{})
		seen := map[string]bool{}
		for _, b := range slices.Concat(epoch(t, l), epoch(t, l)) {
			seen[fmt.Sprint(ints(b, "x"))] = true
		}
		if len(seen) != 400 {
			t.Errorf("400 draws gave %d different samples", len(seen))
		}
	}
}

func TestDrawsKeepTheWrittenOrder(t *testing.T) {
	ids := func(steps string) []int64 {
		s := labelled(evenStore(4, 25), func(id int64) int64 { return id / 90 })
		return flatten(s.ranks(t, 1, 0, steps+", {batch: 500}", core.Options{}))
	}
	train := ids("{split: {part: train, fraction: 0.5}}")
	for steps, want := range map[string]struct {
		kept         func(id int64) bool
		length, rare float64
	}{
		"{keep_id: 3}, {balance: {count: 2000}}":                          {func(id int64) bool { return id%3 == 0 }, 2000, 0.5},
		"add, {keep_id: 3}, {take: 31}, {balance: {count: 2000}}":         {func(id int64) bool { return id%3 == 0 && id <= 90 }, 2000, 0.5},
		"{keep_x: 2}, balance, {repeat: 40}":                              {func(id int64) bool { return id%2 == 0 }, 2000, 0.5},
		"{balance: {count: 4000}}, {keep_id: 9}":                          {func(id int64) bool { return id%9 == 0 }, 622, 0.643},
		"{split: {part: train, fraction: 0.5}}, {balance: {count: 2000}}": {func(id int64) bool { return slices.Contains(train, id) }, 2000, 0.5},
	} {
		got := ids(steps)
		common, _ := slices.BinarySearch(got, 90)
		rare := 1 - float64(common)/float64(len(got))
		if slices.ContainsFunc(got, func(id int64) bool { return !want.kept(id) }) ||
			math.Abs(float64(len(got))/want.length-1) > 0.15 || math.Abs(rare-want.rare) > 0.06 {
			t.Errorf("%s: %d samples, %.2f of them rare: %v", steps, len(got), rare, slices.Compact(got))
		}
	}
}

func TestWhatCannotBeDrawnIsRefused(t *testing.T) {
	try := func(steps string, third record.Value, more ...string) error {
		w := &world{label: func(id int64) record.Value {
			if id == 3 {
				return third
			}
			return record.NewScalar(int64(0))
		}}
		_, err := w.try(t, document(10, steps, more...), core.Options{})
		return err
	}
	one := record.NewScalar(1.0)
	for steps, want := range map[string]string{
		"{balance: lable}":                        `did you mean "label"`,
		"{weighted: x}":                           "a weight is one number",
		"coin, balance":                           "which samples coin keeps",
		"copies, balance":                         "must come before copies",
		"{noise: {}, field: id}, {balance: id}":   "noise may change that field",
		"balance, {weighted: id}":                 "keep one of the two",
		"balance, {split: train}":                 "must come before balance",
		"shuffle, {take: 5}, balance":             "put the take after",
		"{take: 3}, {weighted: {}, field: label}": "every sample has the weight 0",
		"{batch: 2}, balance":                     "move this step before it",
		"{split: {part: train, stratify: label}}": "the class 1 has only one sample",
	} {
		wantError(t, try(steps, one), want)
	}
	for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
		wantError(t, try("{weighted: label}", record.NewScalar(bad)), "sample s3", "finite and not negative")
	}
	wantError(t, try("balance", record.NewScalar(0.5)), "sample s3", "it is 0.5")
	wantError(t, try("balance", record.Value{}), "sample s3", "null")
	check(t, try("keep_id, balance", record.Value{}))
	check(t, try("keep_id, {split: {part: train, stratify: label}}", one))

	mixed := labelled(evenStore(4, 5), func(id int64) int64 { return id % 2 })
	mixed.parts, mixed.weights = []int{2, 2}, []float64{1, 3}
	_, err := mixed.in(new(world)).try(t, document(20, "balance"), core.Options{})
	wantError(t, err, "the mix's weights")
	mixed.parts, mixed.shards = nil, 2
	_, err = mixed.in(new(world)).try(t, document(20, "balance"), core.Options{})
	wantError(t, err, "needs an index")
}

func TestSamplesWhoseLabelCannotBeReadFollowOnError(t *testing.T) {
	s := labelled(evenStore(10, 5), func(id int64) int64 { return id % 2 })
	s.fault = func(segment int) error {
		if segment == 0 {
			return errors.New("damaged")
		}
		return nil
	}
	_, err := s.in(new(world)).try(t, document(50, "balance", "on_error: {skip: {max_fraction: 0.05}}"), core.Options{})
	wantError(t, err, "s3", "damaged")
	ids := flatten(s.ranks(t, 1, 0, "balance, {batch: 9}", core.Options{}, "on_error: {skip: {max_fraction: 0.1}}"))
	if len(ids) != 45 || ids[0] < 5 {
		t.Errorf("got %v", ids)
	}
}

func TestACheckpointDoesNotFitOtherWeights(t *testing.T) {
	start := func(classes int64) *core.Loader {
		return labelled(evenStore(2, 5), func(id int64) int64 { return id % classes }).open(t, "balance", core.Options{})
	}
	wantError(t, start(3).Restore(checkpoint(t, start(2)), true), "weights or classes have changed")
}

func TestAStratifiedSplitHasEveryClassInBothParts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.IntRange(2, 40), 1, 8).Draw(t, "sizes")
		var labels []int64
		for class, size := range sizes {
			labels = append(labels, slices.Repeat([]int64{int64(class)}, size)...)
		}
		labels = rapid.Permutation(labels).Draw(t, "labels")
		fraction, seed := rapid.Float64Range(0.01, 0.99).Draw(t, "fraction"), rapid.IntRange(0, 9).Draw(t, "seed")
		s := labelled(evenStore(1, int64(len(labels))), func(id int64) int64 { return labels[id] })
		part := func(before, name string) []int64 {
			steps := fmt.Sprintf("%s{split: {part: %s, fraction: %v, seed: %d, stratify: label}}, {batch: 400}", before, name, fraction, seed)
			return flatten(s.ranks(t, 1, 0, steps, core.Options{}))
		}
		train, validation := part("shuffle, ", "train"), part("", "validation")
		if all := slices.Sorted(slices.Values(slices.Concat(train, validation))); !slices.Equal(all, count(s.len())) {
			t.Fatalf("the parts are %v and %v", train, validation)
		}
		got, forced := make([]int, len(sizes)), false
		for _, id := range validation {
			got[labels[id]]++
		}
		for class, size := range sizes {
			share := fraction * float64(size)
			forced = forced || share < 1 || share > float64(size-1)
			if got[class] == 0 || got[class] == size || math.Abs(float64(got[class])-share) >= 1 {
				t.Fatalf("validation has %v of %v", got, sizes)
			}
		}
		if !forced && len(validation) != int(math.Round(fraction*float64(len(labels)))) {
			t.Fatalf("validation has %d of %d", len(validation), len(labels))
		}
		even := slices.DeleteFunc(train, func(id int64) bool { return id%2 == 1 })
		if len(even) > 0 && !slices.Equal(part("keep_id, ", "train"), even) {
			t.Fatal("a filter has changed the split")
		}
	})
}
