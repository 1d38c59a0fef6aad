package exec

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// runGathered is run for a source that gathers the rows itself, in the order of indexes.
func (t *columnTask) runGathered(source op.Gatherer, passes []*tablePass, indexes []int64) {
	w := t.worker
	if w.CPU.Acquire(t.ctx) != nil {
		return
	}
	defer w.CPU.Release()
	defer w.arena.Reset()
	names := make([]string, len(t.program.columns))
	var rowBytes int
	for i, field := range t.program.columns {
		declared, _ := t.program.info.Schema.Lookup(field.name)
		size, _ := declared.NotNull().Size()
		names[i], rowBytes = field.name, rowBytes+size
	}
	w.workFor(t.ctx, passes[0].batch)
	if w.chunk.Reserve(int64(rowBytes)*int64(len(indexes))) != nil {
		return
	}
	start := w.doing.begin(op.SourceStep, []op.Item{{Index: indexes[0]}})
	copied := false
	err := source.Gather(t.ctx, indexes, names, func(columns []*record.Column) {
		copied = !slices.Contains(columns, nil) && t.divide(passes, columns)
	})
	w.doing.end()
	// After an error the samples are read as rows, which reports it.
	if err == nil && copied {
		t.applyAll(passes, 0, start)
	}
}

// divide copies to each pass its rows of the columns, which hold those of all passes in turn.
func (t *columnTask) divide(passes []*tablePass, columns []*record.Column) bool {
	first := 0
	for _, pass := range passes {
		n := len(pass.indexes)
		pass.keys = gatheredKeys(pass.indexes, t.program.info.Len)
		pass.table = op.Table{Rows: n, Columns: make(map[string]record.Column, len(columns))}
		for f, field := range t.program.columns {
			column, ok := copyRange(columns[f], first, n, t.allocFor(pass, field))
			if !ok {
				return false
			}
			pass.table.Columns[field.name] = column
		}
		first += n
	}
	return true
}

func copyRange(c *record.Column, first, n int, alloc func(int) []byte) (record.Column, bool) {
	if c.Spans == nil {
		return collate.CopyRows(*c, first, n, alloc), true
	}
	picks := collate.Picks{Part: make([]int32, n), Row: make([]int32, n)}
	for i := range picks.Row {
		picks.Row[i] = int32(first + i)
	}
	return collate.Gather([]*record.Column{c}, picks, alloc)
}

func gatheredKeys(indexes []int64, samples int64) collate.Keys {
	const rowBits = 30 // A key's row is an int32, so a longer table counts as several parts.
	keys := collate.Keys{Picks: collate.Picks{Part: make([]int32, len(indexes)), Row: make([]int32, len(indexes))}}
	for first := int64(0); first < samples; first += 1 << rowBits {
		keys.Prefixes, keys.Firsts = append(keys.Prefixes, op.GatheredPrefix), append(keys.Firsts, first)
	}
	for i, index := range indexes {
		keys.Part[i], keys.Row[i] = int32(index>>rowBits), int32(index&(1<<rowBits-1))
	}
	return keys
}
