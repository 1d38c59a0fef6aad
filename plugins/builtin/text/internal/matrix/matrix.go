// Package matrix finds a table of floats in the bytes of a .npy or safetensors file.
package matrix

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/npy"
)

// Matrix is rows of equal width. Data points into the file, and may not be aligned.
type Matrix struct {
	Rows, Width int
	// DType is the type that Gather gives.
	DType record.DType
	Data  []byte
	// bfloat says that Data has only the high half of each float32.
	bfloat bool
}

// Find returns the file's matrix. In a safetensors file that has several, name picks one.
func Find(file []byte, name string) (*Matrix, error) {
	switch {
	case bytes.HasPrefix(file, []byte(npy.Magic)) && name != "":
		return nil, errors.New("a .npy file has one array, so leave out `tensor`")
	case bytes.HasPrefix(file, []byte(npy.Magic)):
		return fromNPY(file)
	case len(file) > 8 && file[8] == '{':
		return fromSafetensors(file, name)
	}
	return nil, errors.New("it is neither a .npy nor a safetensors file; write the table with numpy.save")
}

var errCutShort = errors.New("it is shorter than its header says; it may be cut short")

func fromNPY(file []byte) (*Matrix, error) {
	size, err := npy.Size(file)
	if err != nil {
		return nil, err
	}
	if size > len(file) {
		return nil, errCutShort
	}
	header, err := npy.Parse(file[:size])
	if err != nil {
		return nil, err
	}
	return build(header.Descr, header.Shape, file[size:])
}

type tensor struct {
	DType   string
	Shape   []int64
	Offsets [2]uint64 `json:"data_offsets"`
}

func fromSafetensors(file []byte, name string) (*Matrix, error) {
	const longestHeader = 100 << 20
	size, rest := binary.LittleEndian.Uint64(file), file[8:]
	if size > longestHeader {
		return nil, fmt.Errorf("its safetensors header is past the limit of %d bytes", longestHeader)
	}
	if size > uint64(len(rest)) {
		return nil, errCutShort
	}
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(rest[:size], &entries); err != nil {
		return nil, fmt.Errorf("its safetensors header is damaged: %w", err)
	}
	delete(entries, "__metadata__")
	name, err := choose(slices.Sorted(maps.Keys(entries)), name)
	if err != nil {
		return nil, err
	}
	var t tensor
	if err := json.Unmarshal(entries[name], &t); err != nil || t.Offsets[0] > t.Offsets[1] {
		return nil, fmt.Errorf("its safetensors header is damaged at %q", name)
	}
	if rest = rest[size:]; t.Offsets[1] > uint64(len(rest)) {
		return nil, errCutShort
	}
	return build(t.DType, t.Shape, rest[t.Offsets[0]:t.Offsets[1]])
}

func choose(names []string, name string) (string, error) {
	const shown = 4
	switch {
	case slices.Contains(names, name):
		return name, nil
	case name != "":
		return "", op.Unknown("tensor", name, names)
	case len(names) == 1:
		return names[0], nil
	}
	likely := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return !strings.Contains(n, "emb") && !strings.Contains(n, "wte") })
	if len(likely) == 0 {
		likely = names
	}
	return "", fmt.Errorf("it has %d tensors, so name one with `tensor`, such as one of %q", len(names), likely[:min(len(likely), shown)])
}

var floats = map[string]record.DType{
	"<f2": record.Float16, "<f4": record.Float32, "<f8": record.Float64,
	"F16": record.Float16, "F32": record.Float32, "F64": record.Float64, "BF16": record.Float32,
}

func build(dtype string, shape []int64, data []byte) (*Matrix, error) {
	if floats[dtype] == 0 {
		return nil, fmt.Errorf("its elements are %q, but must be little-endian floats", dtype)
	}
	if len(shape) != 2 || slices.Min(shape) < 1 || slices.Max(shape) > math.MaxInt32 {
		return nil, fmt.Errorf("its shape is %v, but must be tokens x width", shape)
	}
	m := &Matrix{Rows: int(shape[0]), Width: int(shape[1]), DType: floats[dtype], bfloat: dtype == "BF16"}
	rowSize := m.Width * m.DType.Size()
	if m.bfloat {
		rowSize /= 2
	}
	if len(data)/rowSize < m.Rows {
		return nil, errCutShort
	}
	m.Data = data[:m.Rows*rowSize]
	return m, nil
}
