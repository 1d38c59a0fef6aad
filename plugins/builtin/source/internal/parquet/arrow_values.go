package parquet

import (
	"context"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ipc"
)

// loadArrow reads the needed columns of a block. Those that stay as they are stored use the file's mapping, if it has one.
func (s *segment) loadArrow(ctx context.Context, file ipc.File, columns arrowColumns, block ipc.Block, reserve func(int64) error) error {
	defer s.complete()
	var needed, tops []int
	for i := range columns.leaves {
		if s.fieldOf(&columns.leaves[i]) >= 0 {
			needed, tops = append(needed, i), append(tops, columns.stored[i].path[0])
		}
	}
	if len(needed) == 0 {
		return nil
	}
	_, size := block.Measure()
	if err := reserve(size * int64(len(needed)) / int64(len(columns.leaves))); err != nil {
		return err
	}
	r, err := file.Open(ctx, block, slices.Compact(tops))
	if err != nil {
		return err
	}
	defer r.Close()
	return (&dataFile{remote: file.Remote}).each(len(needed), func(i int) error {
		l, stored := &columns.leaves[needed[i]], columns.stored[needed[i]]
		field := s.fieldOf(l)
		all := s.table.joined[field]
		c, err := r.Read(stored.path, l.Type == all.Type && l.Clock == all.Clock && !l.Decimal)
		if err == nil {
			s.put(field, arrowValues(l, c))
		}
		return inColumn(l.Name, err)
	})
}

func arrowValues(l *leaf, c ipc.Column) *values {
	stored := c.Levels[len(c.Levels)-1]
	v := &values{leaf: l, vector: vector{fixed: c.Fixed, content: c.Content}, inFile: c.View, count: stored.Count, nulls: stored.Nulls}
	for _, level := range c.Levels {
		if level.Type.IsList() {
			v.lists = append(v.lists, list{offsets: level.Offsets, nulls: level.Nulls})
		}
	}
	v.markNullStructs(c.Levels)
	if stored.Type == ipc.Struct {
		v.noteEmptyStructs()
	}
	if !l.Untyped && !l.Decimal {
		return v
	}
	defer buffers.Put(c.Fixed)
	v.fixed = buffers.Extend(nil, v.count*l.width())
	clear(v.fixed)
	for i := 0; i < v.count && l.Decimal; i++ {
		digits := c.Fixed[i*stored.Width:][:stored.Width]
		slices.Reverse(digits) // Parquet's are big-endian.
		bits, ok := l.decimalBits(digits)
		if putBits(v.fixed, i, l.width(), bits); !ok {
			v.fail(i, errDecimal)
		}
	}
	return v
}

// noteEmptyStructs moves structs that have no members out of the leaves, which have no type to hold them.
func (v *values) noteEmptyStructs() {
	v.emptyStructs = make([]bool, v.count)
	for i := range v.emptyStructs {
		v.emptyStructs[i] = !v.isNull(i)
	}
	v.nulls = slices.Repeat([]bool{true}, v.count)
}

// restoreEmptyStructs puts them back into the value of an item.
func (v *values) restoreEmptyStructs(into *record.Value, depth, at int) {
	if depth < len(v.lists) {
		for i := range into.Items {
			v.restoreEmptyStructs(&into.Items[i], depth+1, int(v.lists[depth].offsets[at])+i)
		}
	} else if v.emptyStructs[at] {
		*into = record.Value{Kind: record.Struct}
	}
}

// markNullStructs gives what lies in a null struct the definition level that Parquet would.
func (v *values) markNullStructs(levels []ipc.Level) {
	structs := v.Structs
	for _, level := range levels {
		if level.Type != ipc.Struct || len(structs) == 0 {
			continue
		}
		own, into := structs[0], &v.levels
		structs = structs[1:]
		if own.Depth < len(v.lists) {
			into = &v.lists[own.Depth].levels
		}
		if level.Nulls != nil && *into == nil {
			*into = slices.Repeat([]uint8{math.MaxUint8}, level.Count)
		}
		for i, null := range level.Nulls {
			if null {
				(*into)[i] = min((*into)[i], own.Defined-1)
			}
		}
	}
}
