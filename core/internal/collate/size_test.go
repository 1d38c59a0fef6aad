package collate

import (
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestSamplesOfVariedSizeAreRefusedBeforeTheyFillTheMachine(t *testing.T) {
	const rows, capacity = 1000, 32 << 20
	for name, c := range map[string]struct {
		size    func(row int) int
		ragged  bool
		refused bool
	}{
		"all large":          {func(row int) int { return 100_000 + row }, true, true},
		"padded to one":      {func(row int) int { return 1 + row/999*100_000 }, true, true},
		"small":              {func(row int) int { return 1000 + row }, true, false},
		"large, of one size": {func(int) int { return 100_000 }, false, true},
	} {
		budget, pool := &memory.Budget{Capacity: capacity}, &memory.Pool{}
		spec := plan.Batch{Size: rows}
		if c.ragged {
			spec.Fields = map[string]plan.Join{"x": {MultipleOf: 1}}
		}
		b := NewBuilder(spec, rows, &Buffers{Allocator: pool, Budget: budget}, pool)
		var from []int
		for row := range rows {
			v := record.NewTensor(make([]int8, c.size(row)), c.size(row))
			b.Put(row, &record.Sample{Fields: []record.Field{{Name: "x", Value: v}}})
			from = append(from, row)
		}
		held := budget.Used()
		_, err := b.Finish(Rows{From: from})
		if refused := err != nil && strings.Contains(err.Error(), "lower the batch size"); refused != c.refused || held > capacity/8 {
			t.Errorf("%s: %v, after %d bytes", name, err, held)
		}
	}
}
