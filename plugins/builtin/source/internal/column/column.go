// Package column makes a field's value from one row of a column, in the same way for every format.
package column

import (
	"encoding/binary"

	"github.com/bytedance/sonic/utf8"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	// MaxFields is the most fields that a table may have, which is what a frame can carry.
	MaxFields = 4096
	// MaxDepth is the deepest nesting of a column's lists.
	MaxDepth = 12
)

// Token says what a Cell is.
type Token uint8

// The tokens. Open and Close enclose a list.
const (
	Null Token = iota
	Leaf
	Open
	Close
)

// Cell is one token of a value. A Leaf has the little-endian Bits of a number, or else Data.
type Cell struct {
	Token Token
	Bits  uint64
	Data  []byte
}

// Type is a column's leaves, and how many lists lie around them.
type Type struct {
	Kind  record.Kind  `json:"kind"`
	DType record.DType `json:"dtype,omitzero"`
	Depth int          `json:"depth,omitzero"`
}

// Declared is what is known of the values of a column that has no nulls at any depth.
func (t Type) Declared() record.Type {
	switch {
	case t.Kind != record.Tensor && t.Depth == 0:
		return record.Type{Kind: t.Kind}
	case t.Kind != record.Tensor:
		return record.Type{Kind: record.List}
	case t.Depth == 0:
		return record.TensorType(t.DType, record.NoRole)
	case t.Depth == 1:
		return record.TensorType(t.DType, record.NoRole, record.AnyDim)
	}
	return record.Type{}
}

// Member describes the column as a part of a struct.
func (t Type) Member(nullable bool) record.Member {
	m := record.Member{Type: t.Declared(), DType: t.DType, Depth: t.Depth}
	if nullable {
		m.Type = m.Type.OrNull()
	}
	return m
}

// Build copies cells into the chunk's memory. Lists of numbers become a tensor where they have no
// nulls and are of equal length, and all other lists a List.
func (t Type) Build(c *op.Chunk, cells []Cell) record.Value {
	switch {
	case cells[0].Token == Null:
		return record.Value{}
	case t.Kind == record.Tensor:
		if shape, ok := t.rectangle(cells); ok {
			return t.tensor(c, cells, shape)
		}
	case t.Depth == 0:
		data := c.Alloc(len(cells[0].Data))
		copy(data, cells[0].Data)
		return record.Value{Kind: t.Kind, Data: data}
	}
	t.Depth--
	var items []record.Value
	for rest := cells[1 : len(cells)-1]; len(rest) > 0; {
		n := span(rest)
		items, rest = append(items, t.Build(c, rest[:n])), rest[n:]
	}
	return record.NewList(items)
}

// span counts the cells of the first value.
func span(cells []Cell) int {
	for n, depth := 0, 0; ; {
		switch cells[n].Token {
		case Open:
			depth++
		case Close:
			depth--
		}
		if n++; depth == 0 {
			return n
		}
	}
}

func (t Type) rectangle(cells []Cell) (record.Shape, bool) {
	if t.Depth >= record.MaxRank {
		return record.Shape{}, false
	}
	var dims, counts [record.MaxRank]int
	var seen [record.MaxRank]bool
	depth := 0
	for i := range cells {
		switch cells[i].Token {
		case Null:
			return record.Shape{}, false
		case Leaf:
			counts[depth]++
		case Open:
			counts[depth]++
			depth++
			counts[depth] = 0
		case Close:
			if seen[depth] && dims[depth] != counts[depth] {
				return record.Shape{}, false
			}
			dims[depth], seen[depth] = counts[depth], true
			depth--
		}
	}
	return record.Dims(dims[1 : t.Depth+1]...), true
}

func (t Type) tensor(c *op.Chunk, cells []Cell, shape record.Shape) record.Value {
	v := c.Tensor(t.DType, record.NoRole, shape)
	out, size := v.Data, t.DType.Size()
	for i := range cells {
		if cells[i].Token != Leaf {
			continue
		}
		switch bits := cells[i].Bits; size {
		case 1:
			out[0] = byte(bits)
		case 2:
			binary.LittleEndian.PutUint16(out, uint16(bits))
		case 4:
			binary.LittleEndian.PutUint32(out, uint32(bits))
		default:
			binary.LittleEndian.PutUint64(out, bits)
		}
		out = out[size:]
	}
	return v
}

// Scalar makes a tensor of one element from its little-endian bits.
func Scalar(c *op.Chunk, dtype record.DType, bits uint64) record.Value {
	return Type{DType: dtype}.tensor(c, []Cell{{Token: Leaf, Bits: bits}}, record.Shape{})
}

// ValidUTF8 is the standard library's utf8.Valid, in SIMD where the CPU has it.
func ValidUTF8(text []byte) bool { return len(text) == 0 || utf8.Validate(text) }
