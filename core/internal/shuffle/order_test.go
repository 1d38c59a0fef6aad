package shuffle

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func shuffled(n int64, key uint64) Order {
	return Order{Info: op.DatasetInfo{Len: n}, Steps: []Step{{Key: key}}}
}

func list(o Order, pass int64) (indexes []int64) {
	at := o.Pass(pass)
	for position := range o.Len() {
		pick, _ := at(position)
		indexes = append(indexes, pick.Index)
	}
	return indexes
}

func TestEachPassHasEachKeptSampleOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := shuffled(rapid.Int64Range(1, 700).Draw(t, "samples"), rapid.Uint64().Draw(t, "key"))
		block, every := rapid.Int64Range(0, 40).Draw(t, "block"), rapid.Int64Range(1, 70).Draw(t, "every")
		if every > 1 {
			o.Keep = &Subset{}
		}
		var want []int64
		deal := Deal{rapid.Int64Range(1, 9).Draw(t, "runs"), rapid.Int64Range(1, 9).Draw(t, "share"), rapid.Bool().Draw(t, "endless"), rapid.Bool().Draw(t, "even")}
		for i := range o.Info.Len {
			if block > 0 && i%block == 0 {
				o.Info.Segments = append(o.Info.Segments, op.Extent{First: i, Len: min(block, o.Info.Len-i)})
			}
			if i%every == 0 {
				if want = append(want, i); o.Keep != nil {
					o.Keep.Add(i)
				}
			}
		}
		if rapid.Bool().Draw(t, "mixed") && o.Keep == nil && block > 0 && block < o.Info.Len {
			o.Info.Parts = []op.Part{{Len: block, Weight: float64(block)}, {Len: o.Info.Len - block, Weight: float64(o.Info.Len - block)}}
		}
		if rapid.Bool().Draw(t, "repeated") {
			o.Steps, want = append(o.Steps, Step{Repeat: 3}), slices.Sorted(slices.Values(slices.Repeat(want, 3)))
		}
		if o.CanDeal() {
			o.Deal = deal
		}
		if got := slices.Sorted(slices.Values(list(o, 3))); !slices.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestAllOrdersAreEquallyLikely(t *testing.T) {
	const passes, orders = 12000, 24
	counts := map[string]float64{}
	for pass := range int64(passes) {
		counts[fmt.Sprint(list(shuffled(4, 0), pass))]++
	}
	var chiSquare float64
	for _, n := range counts {
		chiSquare += (n - passes/orders) * (n - passes/orders) / (passes / orders)
	}
	if len(counts) != orders || chiSquare > 49.7 { // The 99.9th percentile for 23 degrees of freedom.
		t.Errorf("%d orders, chi-square %.1f", len(counts), chiSquare)
	}
}

func TestSegmentsMixWithinAWindow(t *testing.T) {
	o := shuffled(6400, 0)
	for i := range int64(64) {
		o.Info.Segments = append(o.Info.Segments, op.Extent{First: 100 * i, Len: 100})
	}
	blocksOf := func(indexes []int64) []int64 {
		for i := range indexes {
			indexes[i] /= 100
		}
		return slices.Compact(slices.Sorted(slices.Values(indexes)))
	}
	window, batch, later := blocksOf(list(o, 0)[:800]), blocksOf(list(o, 0)[:32]), blocksOf(list(o, 1)[:800])
	if len(window) != windowSegments || len(batch) < 6 || slices.Equal(window, later) {
		t.Errorf("the first window has %v, its first batch %v, and the next pass's %v", window, batch, later)
	}
}
