package collate

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestASweepGivesTheRowsThatWerePicked(t *testing.T) {
	var sweep Sweep // It must keep nothing of an earlier plan.
	rapid.Check(t, func(t *rapid.T) {
		dtype := rapid.SampledFrom([]record.DType{record.Uint8, record.Int16, record.Float32, record.Int64}).Draw(t, "dtype")
		lengths := rapid.SliceOfN(rapid.IntRange(1, 200), 1, 5).Draw(t, "lengths")
		var parts []*record.Column
		for _, n := range lengths {
			c := &record.Column{Kind: record.Tensor, DType: dtype, Data: record.NewAligned(n * dtype.Size())}
			copy(c.Data, rapid.SliceOfN(rapid.Byte(), len(c.Data), len(c.Data)).Draw(t, "data"))
			if rapid.Bool().Draw(t, "has nulls") {
				c.Nulls = rapid.SliceOfN(rapid.Bool(), n, n).Draw(t, "nulls")
			}
			parts = append(parts, c)
		}
		var picks Picks
		for range rapid.IntRange(1, 100).Draw(t, "picks") {
			part := rapid.IntRange(0, len(parts)-1).Draw(t, "part")
			picks.Part = append(picks.Part, int32(part))
			picks.Row = append(picks.Row, rapid.Int32Range(0, int32(lengths[part])-1).Draw(t, "row"))
		}
		sweep.Plan(picks, lengths)
		all, ok := sweep.Gather(parts)
		if !ok {
			t.Fatal("it refused numbers")
		}
		first := rapid.IntRange(0, len(picks.Row)-1).Draw(t, "first")
		got := CopyRows(all, first, len(picks.Row)-first, record.NewAligned)
		for i := first; i < len(picks.Row); i++ {
			if want := parts[picks.Part[i]].Row(int(picks.Row[i])); !reflect.DeepEqual(got.Row(i-first), want) {
				t.Fatalf("row %d is %v, not %v", i, got.Row(i-first), want)
			}
		}
	})
}
