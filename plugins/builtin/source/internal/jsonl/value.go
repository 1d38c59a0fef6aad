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
	// huge is an integer that nothing holds.
	huge string
}

// ParseMember makes a struct's member of JSON text, as it would be in a row.
func ParseMember(c *op.Chunk, text []byte) (record.Value, error) {
	t := tapes.Get().(*tape)
	defer tapes.Put(t)
	if err := t.parseValue(text); err != nil {
		return record.Value{}, err
	}
	b := builder{nodes: t.nodes, chunk: c}
	var v record.Value
	b.fill(&v, 0)
	if b.huge != "" {
		return v, fmt.Errorf("it holds %.40s, which needs more than 64 bits; write it as a string", b.huge)
	}
	return v, nil
}

// field makes a null value the field that node i holds.
func (b *builder) field(v *record.Value, f *field, i int32) error {
	numeric := !f.varies && dtypes[f.Kind].Valid()
	if numeric {
		if err := f.widen(b.nodes, i, 0); err != nil {
			return err
		}
	}
	b.chosen(v, i, f.path)
	if b.huge != "" {
		return fmt.Errorf("field %q holds %.40s, which needs more than 64 bits; write it as a string", f.path, b.huge)
	}
	if v.Role == record.Numbers {
		v.Role = record.NoRole
	} else if numeric && v.Kind == record.List {
		*v = record.Member{DType: dtypes[f.Kind], Depth: f.Depth}.Pack(*v, b.chunk.Alloc)
	}
	return nil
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

// chosen is fill for what `columns` takes in of the node at a path.
func (b *builder) chosen(v *record.Value, i int32, path string) {
	n := &b.nodes[i]
	if column.Chosen(b.columns, path) {
		b.fill(v, i)
		return
	}
	var items []record.Value
	for child := i + 1; child < n.end; child = b.nodes[child].end {
		key := b.nodes[child].key
		if n.kind == array {
			items = append(items, record.Value{})
			b.chosen(&items[len(items)-1], child, path)
		} else if inner := path + "." + key; column.Chosen(b.columns, inner) || leadsToColumn(b.columns, inner) {
			items = append(items, record.Value{}, record.Value{})
			b.text(&items[len(items)-2], key)
			b.chosen(&items[len(items)-1], child, inner)
		}
	}
	switch n.kind {
	case array:
		v.Kind, v.Items = record.List, items
	case object:
		v.Kind, v.Items = record.Struct, withoutRepeats(items)
	}
}

// fill makes a null value what Python's json module makes of node i. Values are large, so it works in place.
func (b *builder) fill(v *record.Value, i int32) {
	switch n := &b.nodes[i]; n.kind {
	case null:
	case str:
		b.text(v, n.text)
	case huge:
		b.huge = n.text
	case object:
		items := make([]record.Value, 2*n.bits)
		for child, at := i+1, 0; child < n.end; child, at = b.nodes[child].end, at+2 {
			b.text(&items[at], b.nodes[child].key)
			b.fill(&items[at+1], child)
		}
		v.Kind, v.Items = record.Struct, withoutRepeats(items)
	case array:
		if b.numbers(v, i) {
			return
		}
		v.Kind, v.Items = record.List, make([]record.Value, n.bits)
		for child, at := i+1, 0; child < n.end; child, at = b.nodes[child].end, at+1 {
			b.fill(&v.Items[at], child)
		}
	default:
		data := b.chunk.Alloc(8)
		binary.LittleEndian.PutUint64(data, n.bits)
		v.Kind, v.DType = record.Tensor, dtypes[n.kind]
		v.Data = data[:v.DType.Size()]
	}
}

func (b *builder) text(v *record.Value, s string) {
	v.Kind, v.Data = record.String, b.chunk.Alloc(len(s))
	copy(v.Data, s)
}

// withoutRepeats gives a key that comes twice its first place and its last value, as Python does.
func withoutRepeats(items []record.Value) []record.Value {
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
	return items[:end:end]
}

// numbers packs an array of numbers of one kind, or of such arrays of one length.
func (b *builder) numbers(v *record.Value, i int32) (ok bool) {
	var dims [record.MaxRank - 1]int
	rank, first := 0, i
	for ; b.nodes[first].kind == array; first++ {
		if rank == len(dims) || b.nodes[first].bits == 0 {
			return false
		}
		dims[rank] = int(b.nodes[first].bits)
		rank++
	}
	k := b.nodes[first].kind
	if k == huge || !dtypes[k].Valid() || !b.isRectangle(i, dims[:rank], k) {
		return false
	}
	*v = b.chunk.Tensor(dtypes[k], record.Numbers, record.Dims(dims[:rank]...))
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
	return true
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
