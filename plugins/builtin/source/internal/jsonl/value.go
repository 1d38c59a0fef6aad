package jsonl

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// builder makes values of a parsed row, in a chunk's memory.
type builder struct {
	nodes []node
	chunk *op.Chunk
	// columns, if set, are the only paths that are kept.
	columns []string
	// huge is the first integer that nothing holds.
	huge string
}

// field makes the value of a field of node i.
func (b *builder) field(f *field, i int32) (record.Value, error) {
	numeric := !f.varies && dtypes[f.Kind].Valid()
	if numeric {
		if err := f.widen(b.nodes, i, 0); err != nil {
			return record.Value{}, err
		}
	}
	b.huge = ""
	v := b.chosen(i, f.path)
	if b.huge != "" {
		return v, fmt.Errorf("field %q holds %.40s, which needs more than 64 bits; write it as a string", f.path, b.huge)
	}
	if v.Role == record.Numbers {
		v.Role = record.NoRole
	} else if numeric && v.Kind == record.List {
		v = record.Member{DType: dtypes[f.Kind], Depth: f.Depth}.Pack(v, b.chunk.Alloc)
	}
	return v, nil
}

// widen gives the numbers of node i the field's kind where that loses nothing, and refuses all else.
func (f *field) widen(nodes []node, i int32, depth int) error {
	n := &nodes[i]
	if n.kind == array && depth < f.Depth {
		for child := i + 1; child < n.end; child = nodes[child].end {
			if nodes[child].kind == f.Kind && depth+1 == f.Depth {
				continue
			}
			if err := f.widen(nodes, child, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	own := form{n.kind, depth}
	if n.kind == null || n.kind == huge || own == f.form {
		return nil
	}
	if !f.takes(own) || f.fromStart && n.kind > f.Kind {
		return fmt.Errorf("field %q is %s here, which does not fit %s; %s", f.path, own, f.form, shards.NotAtStart)
	}
	const mantissa = 53
	magnitude, x, sign := n.bits, float64(n.bits), ""
	if n.kind == integer && int64(n.bits) < 0 {
		magnitude, x, sign = -n.bits, float64(int64(n.bits)), "-"
	}
	switch {
	case f.Kind == unsigned && sign == "":
	case f.Kind == float && bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) <= mantissa:
		n.bits = math.Float64bits(x)
	default:
		return fmt.Errorf("field %q is %s because of other rows, and so cannot hold %s%d exactly", f.path, dtypes[f.Kind], sign, magnitude)
	}
	n.kind = f.Kind
	return nil
}

// chosen is value for what `columns` takes in of the node at a path.
func (b *builder) chosen(i int32, path string) record.Value {
	n := &b.nodes[i]
	if column.Chosen(b.columns, path) {
		return b.value(i)
	}
	var items []record.Value
	for child := i + 1; child < n.end; child = b.nodes[child].end {
		if n.kind == array {
			items = append(items, b.chosen(child, path))
		} else if inner := path + "." + b.nodes[child].key; column.Chosen(b.columns, inner) || leadsToColumn(b.columns, inner) {
			items = append(items, b.text(b.nodes[child].key), b.chosen(child, inner))
		}
	}
	switch n.kind {
	case array:
		return record.NewList(items)
	case object:
		return newObject(items)
	}
	return record.Value{}
}

// value makes node i what Python's json module makes of it.
func (b *builder) value(i int32) record.Value {
	n := &b.nodes[i]
	switch n.kind {
	case null:
		return record.Value{}
	case str:
		return b.text(n.text)
	case huge:
		b.huge = n.text
		return record.Value{}
	case object:
		items := make([]record.Value, 0, 2*n.bits)
		for child := i + 1; child < n.end; child = b.nodes[child].end {
			items = append(items, b.text(b.nodes[child].key), b.value(child))
		}
		return newObject(items)
	case array:
		if v, ok := b.numbers(i); ok {
			return v
		}
		items := make([]record.Value, 0, n.bits)
		for child := i + 1; child < n.end; child = b.nodes[child].end {
			items = append(items, b.value(child))
		}
		return record.NewList(items)
	}
	return column.Scalar(b.chunk, dtypes[n.kind], n.bits)
}

func (b *builder) text(s string) record.Value {
	data := b.chunk.Alloc(len(s))
	copy(data, s)
	return record.Value{Kind: record.String, Data: data}
}

// newObject gives a key that comes twice its first place and its last value, as Python does.
func newObject(items []record.Value) record.Value {
	const mostSearched = 32
	var places map[string]int
	if len(items) > mostSearched {
		places = make(map[string]int, len(items)/2)
	}
	end := 0
	for i := 0; i < len(items); i += 2 {
		name, at := items[i].Data, 0
		if places == nil {
			for at < end && string(items[at].Data) != string(name) {
				at += 2
			}
		} else if earlier, seen := places[string(name)]; seen {
			at = earlier
		} else {
			at, places[string(name)] = end, end
		}
		if at != i {
			items[at], items[at+1] = items[i], items[i+1]
		}
		end = max(end, at+2)
	}
	return record.Value{Kind: record.Struct, Items: items[:end:end]}
}

// numbers packs an array of numbers of one kind, or of such arrays of one length.
func (b *builder) numbers(i int32) (_ record.Value, ok bool) {
	var dims [record.MaxRank - 1]int
	rank, first := 0, i
	for ; b.nodes[first].kind == array; first++ {
		if rank == len(dims) || b.nodes[first].bits == 0 {
			return record.Value{}, false
		}
		dims[rank] = int(b.nodes[first].bits)
		rank++
	}
	k := b.nodes[first].kind
	if k == huge || !dtypes[k].Valid() || !b.isRectangle(i, dims[:rank], k) {
		return record.Value{}, false
	}
	v := b.chunk.Tensor(dtypes[k], record.Numbers, record.Dims(dims[:rank]...))
	out := v.Data
	for j := first; j < b.nodes[i].end; j++ {
		switch n := &b.nodes[j]; n.kind {
		case array:
		case boolean:
			out[0], out = byte(n.bits), out[1:]
		default:
			binary.LittleEndian.PutUint64(out, n.bits)
			out = out[8:]
		}
	}
	return v, true
}

func (b *builder) isRectangle(i int32, dims []int, k kind) bool {
	n := &b.nodes[i]
	if n.kind != array || int(n.bits) != dims[0] {
		return false
	}
	for child := i + 1; child < n.end; child = b.nodes[child].end {
		if len(dims) == 1 && b.nodes[child].kind != k || len(dims) > 1 && !b.isRectangle(child, dims[1:], k) {
			return false
		}
	}
	return true
}
