package jsonl

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// field is one leaf of the rows, under its dotted path.
type field struct {
	path string
	form
	full bool // every row has a value, in no array
	// fromStart means that the form is that of the first rows, and not of all.
	fromStart bool
}

// collect appends the cells that the rest of the path leads to from node i, inside depth arrays.
// Done says that no path is left, which an empty rest cannot, as "" is a key too.
func (f *field) collect(cells []column.Cell, nodes []node, i int32, rest string, done bool, depth int) ([]column.Cell, error) {
	n := &nodes[i]
	switch {
	case done && n.kind == f.Kind && depth == f.Depth && n.kind != null && n.kind != huge:
		return append(cells, column.Cell{Token: column.Leaf, Bits: n.bits, Data: unsafe.Slice(unsafe.StringData(n.text), len(n.text))}), nil
	case n.kind == array && depth < f.Depth:
		cells = append(cells, column.Cell{Token: column.Open})
		for child := i + 1; child < n.end; child = nodes[child].end {
			var err error
			if cells, err = f.collect(cells, nodes, child, rest, done, depth+1); err != nil {
				return nil, err
			}
		}
		return append(cells, column.Cell{Token: column.Close}), nil
	case n.kind == object && !done:
		if child := member(nodes, i, rest); child > 0 {
			rest = rest[len(nodes[child].key):]
			return f.collect(cells, nodes, child, strings.TrimPrefix(rest, "."), rest == "", depth)
		}
	case n.kind != null && done != holdsObject(nodes, i):
		bits, err := f.convert(n, depth)
		return append(cells, column.Cell{Token: column.Leaf, Bits: bits}), err
	}
	// What is here, if anything, belongs to a field with a longer or a shorter path.
	return append(cells, column.Cell{}), nil
}

// member finds the key that path starts with: the longest, and the last of several, as Python does.
func member(nodes []node, parent int32, path string) (found int32) {
	for child := parent + 1; child < nodes[parent].end; child = nodes[child].end {
		if key := nodes[child].key; column.Within(path, key) && (found == 0 || len(key) >= len(nodes[found].key)) {
			found = child
		}
	}
	return found
}

func holdsObject(nodes []node, i int32) bool {
	for j := i; j < nodes[i].end; j++ {
		if nodes[j].kind == object {
			return true
		}
	}
	return false
}

// convert widens an integer to the field's type where that loses nothing, and refuses all else.
func (f *field) convert(n *node, depth int) (uint64, error) {
	const mantissa = 53
	if n.kind == huge {
		return 0, fmt.Errorf("field %q holds %.40s, which needs more than 64 bits; write it as a string", f.path, n.text)
	}
	if f.fromStart && (depth != f.Depth || !n.kind.isNumber() || !f.Kind.isNumber() || n.kind > f.Kind) {
		return 0, fmt.Errorf("field %q is %s here, which does not fit %s; %s", f.path, form{n.kind, depth}.exactly(), f.exactly(), shards.NotAtStart)
	}
	if depth != f.Depth || !n.kind.isNumber() || !f.Kind.isNumber() {
		return 0, fmt.Errorf("field %q is %s here, but %s in most rows", f.path, form{n.kind, depth}, f.form)
	}
	magnitude, x, sign := n.bits, float64(n.bits), ""
	if n.kind == integer && int64(n.bits) < 0 {
		magnitude, x, sign = -n.bits, float64(int64(n.bits)), "-"
	}
	switch {
	case f.Kind == unsigned && sign == "":
		return n.bits, nil
	case f.Kind == float && bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) <= mantissa:
		return math.Float64bits(x), nil
	}
	return 0, fmt.Errorf("field %q is %s because of other rows, and so cannot hold %s%d exactly", f.path, f.columnType().DType, sign, magnitude)
}

// exactly tells the kinds of number apart.
func (f form) exactly() string {
	if !f.Kind.isNumber() {
		return f.String()
	}
	return strings.Replace(f.String(), "a number", f.columnType().DType.String(), 1)
}

func (f form) String() string {
	names := [...]string{"null", "a boolean", "a number", "a number", "a number", "a number", "a string", "an array"}
	if f.Depth == 0 {
		return names[f.Kind]
	}
	return fmt.Sprintf("%s within %d array(s)", names[f.Kind], f.Depth)
}
