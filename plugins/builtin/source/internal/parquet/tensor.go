package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// tensor says that a leaf's innermost lists are tensors, stored flat.
type tensor struct {
	// Shape is as stored. If it differs from row to row, it is in the field ShapeField.
	Shape      []int  `json:"shape,omitzero"`
	ShapeField string `json:"shape_field,omitzero"`
	// Permutation, if set, lists the stored dimensions in the order in which users see them.
	Permutation []int `json:"permutation,omitzero"`
}

// markTensors finds the tensor types of Arrow and of Ray among a file's leaves.
func markTensors(leaves []leaf, extensions []extension) {
	for _, e := range extensions {
		t, own := &tensor{}, leaves[e.first:e.end]
		// Metadata that cannot be read leaves no shape, and so fails the rows if the column is used.
		switch e.name {
		case "arrow.fixed_shape_tensor":
			_ = json.Unmarshal(e.metadata, t)
			t.ShapeField = ""
		case "ray.data.arrow_tensor", "ray.data.arrow_tensor_v2":
			if json.Unmarshal(e.metadata, &t.Shape) != nil {
				t.Shape = unpickleShape(e.metadata)
			}
		case "arrow.variable_shape_tensor", "ray.data.arrow_variable_shaped_tensor":
			name, isData := strings.CutSuffix(own[0].Name, ".data")
			if !isData || len(own) != 2 || own[0].Depth != 1 {
				continue
			}
			_ = json.Unmarshal(e.metadata, t)
			own[0].Name, t.ShapeField = name, own[1].Name
			for i := range own { // The tensor takes the place of its struct.
				own[i].Structs = own[i].Structs[:max(len(own[i].Structs)-1, 0)]
			}
		default:
			continue
		}
		if own[0].Depth > 0 {
			own[0].Tensor = t
		}
	}
}

// unpickleShape reads a tuple of integers, which some releases of Ray pickle. It is nil for all else.
func unpickleShape(pickle []byte) (shape []int) {
	operands := map[byte]int{
		0x80: 1, 0x95: 8, '(': 0, 't': 0, 0x85: 0, 0x86: 0, 0x87: 0, 0x94: 0, // the version, a frame, and the tuple
		'K': 1, 'M': 2, 'J': 4, // integers
	}
	for len(pickle) > 1 {
		size, known := operands[pickle[0]]
		if !known || size >= len(pickle) {
			return nil
		}
		if bytes.ContainsAny(pickle[:1], "KMJ") {
			var n [4]byte
			copy(n[:], pickle[1:][:size])
			shape = append(shape, int(binary.LittleEndian.Uint32(n[:])))
		}
		pickle = pickle[1+size:]
	}
	return shape
}

func (t *tensor) equal(other *tensor) bool {
	return t == other || t != nil && other != nil && t.ShapeField == other.ShapeField &&
		slices.Equal(t.Shape, other.Shape) && slices.Equal(t.Permutation, other.Permutation)
}

// declared is what is known of the values of a leaf that has no nulls.
func (l *leaf) declared() record.Type {
	t := l.Tensor
	if t == nil {
		return l.Declared()
	} else if l.Kind != record.Tensor || l.Depth > 1 {
		return record.Type{}
	} else if t.ShapeField != "" || t.Permutation != nil || countOf(t.Shape) < 0 || len(t.Shape) > record.MaxRank {
		return record.Type{Kind: record.Tensor, DType: l.DType}
	}
	return record.TensorType(l.DType, record.NoRole, t.Shape...)
}

// countOf is the number of elements in a shape, or -1 if no tensor has it.
func countOf(shape []int) int {
	count := 1
	for _, n := range shape {
		if n < 0 || n > math.MaxInt32 || count*n > math.MaxInt32 {
			return -1
		}
		count *= n
	}
	return count
}

// restore gives its shape to each tensor of a value that has outer lists around them.
func (t *tensor) restore(c *op.Chunk, v record.Value, shape []int, outer int) (_ record.Value, err error) {
	switch {
	case v.Kind == record.Null:
		return v, nil
	case v.Kind == record.List && outer == 0:
		return v, errors.New("its tensor holds a null, or something other than numbers")
	case v.Kind == record.List:
		for i := 0; i < len(v.Items) && err == nil; i++ {
			v.Items[i], err = t.restore(c, v.Items[i], shape, outer-1)
		}
		return v, err
	case outer+len(shape) > record.MaxRank:
		return v, fmt.Errorf("it has %d dimensions, but the limit is %d", outer+len(shape), record.MaxRank)
	}
	dims := v.Shape.Slice()
	if count := countOf(shape); count < 0 || count != dims[outer] && !slices.Contains(dims[:outer], 0) {
		return v, fmt.Errorf("its tensor has %d elements, but the shape %v", dims[outer], shape)
	}
	if v.Shape = record.Dims(append(dims[:outer], shape...)...); t.Permutation == nil {
		return v, nil
	}
	order, err := t.order(outer, len(shape))
	if err != nil || slices.IsSorted(order) {
		return v, err
	}
	return column.Transpose(c, v, order), nil
}

// order extends the permutation over the outer dimensions.
func (t *tensor) order(outer, rank int) (order []int, err error) {
	for i := range rank {
		if len(t.Permutation) != rank || !slices.Contains(t.Permutation, i) {
			return nil, fmt.Errorf("%v is no permutation of its tensor's %d dimensions", t.Permutation, rank)
		}
	}
	for i := range outer {
		order = append(order, i)
	}
	for _, from := range t.Permutation[:rank] {
		order = append(order, outer+from)
	}
	return order, nil
}
