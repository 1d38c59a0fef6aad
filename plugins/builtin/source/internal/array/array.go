// Package array makes tensors of NumPy's files, and is the operator that does so.
package array

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/npy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// Decode copies the array of a .npy file into the chunk's memory.
func Decode(c *op.Chunk, file []byte) (record.Value, error) {
	h, elements, err := split(file)
	if err != nil {
		return record.Value{}, err
	}
	dtype, bigEndian := h.DType()
	size := dtype.Size()
	switch {
	case dtype == 0:
		return record.Value{}, fmt.Errorf("its elements are %s, but a tensor holds only booleans, integers and floats", describe(h.Descr))
	case len(h.Shape) > record.MaxRank:
		return record.Value{}, fmt.Errorf("it has %d dimensions, but the limit is %d", len(h.Shape), record.MaxRank)
	case int64(len(elements)) != h.Count*int64(size):
		return record.Value{}, fmt.Errorf("its header promises %d bytes of elements, but it has %d", h.Count*int64(size), len(elements))
	}
	dims, reversed := make([]int, len(h.Shape)), make([]int, len(h.Shape))
	for i, n := range h.Shape {
		if n > math.MaxInt32 { // An empty array could claim it.
			return record.Value{}, npy.ErrDamaged
		}
		dims[i], reversed[i] = int(n), len(dims)-1-i
	}
	var v record.Value
	if h.Fortran {
		slices.Reverse(dims)
		v = column.Transpose(c, record.Value{DType: dtype, Shape: record.Dims(dims...), Data: elements}, reversed)
	} else {
		v = c.Tensor(dtype, record.NoRole, record.Dims(dims...))
		copy(v.Data, elements)
	}
	for at := 0; bigEndian && at < len(v.Data); at += size {
		slices.Reverse(v.Data[at : at+size])
	}
	return v, nil
}

func split(file []byte) (h *npy.Header, elements []byte, err error) {
	if !bytes.HasPrefix(file, []byte(npy.Magic)) {
		return nil, nil, errors.New("it is not a .npy file")
	}
	size, err := npy.Size(file)
	if err != nil || size > len(file) {
		return nil, nil, npy.ErrDamaged
	}
	h, err = npy.ParseAnyOrder(file[:size])
	return h, file[size:], err
}

func describe(descr string) string {
	switch descr {
	case "":
		return "records"
	case "|O":
		return "pickled Python objects"
	}
	return fmt.Sprintf("of NumPy's type %q", descr)
}
