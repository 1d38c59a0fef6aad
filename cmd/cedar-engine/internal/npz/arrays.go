package npz

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// maxPadding bounds what one long string among short ones may add to an array of fixed width.
const maxPadding = 256 << 20

// arrays lays out one value. docs/reference/cli.md has the table of forms.
func arrays(name string, v record.Value) []array {
	switch v.Kind {
	case record.Tensor:
		v = widened(v)
		return []array{{name, descr(v.DType), v.Shape.Slice(), [][]byte{v.Data}}}
	case record.String:
		if a, ok := texts(name, []record.Value{v}); ok {
			a.shape = nil
			return []array{a}
		}
		fallthrough
	case record.Bytes:
		return []array{{name, descr(record.Uint8), []int{len(v.Data)}, [][]byte{v.Data}}}
	case record.List:
		return list(name, v.Items)
	}
	return []array{{name, descr(record.Uint8), []int{0}, nil}}
}

// widened turns bfloat16, which NumPy's files cannot hold, into float32.
func widened(v record.Value) record.Value {
	if v.Kind != record.Tensor || v.DType != record.BFloat16 {
		return v
	}
	values := make([]float32, v.Shape.Len())
	for i, bits := range record.Elements[uint16](v) {
		values[i] = record.FromBFloat16(bits)
	}
	return record.NewTensor(values, v.Shape.Slice()...)
}

func list(name string, items []record.Value) []array {
	items = slices.Clone(items)
	for i := range items {
		items[i] = widened(items[i])
		if items[i].Kind == record.Struct { // Its members are fields of their own.
			items[i] = record.Value{}
		}
	}
	var model record.Value
	null := make([]bool, len(items))
	for i, item := range items {
		if null[i] = item.Kind == record.Null; null[i] {
			continue
		}
		if model.Kind == record.Null {
			model = item
		}
		if item.Kind == record.List || item.Kind != model.Kind || item.DType != model.DType || item.Shape.Rank() != model.Shape.Rank() {
			return oneByOne(name, items)
		}
	}
	out := alike(name, items, model)
	if slices.Contains(null, true) {
		out = append(out, arrays(name+".null", record.NewTensor(null, len(null)))...)
	}
	return out
}

func oneByOne(name string, items []record.Value) []array {
	out := arrays(name, record.NewScalar(int64(len(items))))
	for i, item := range items {
		out = append(out, arrays(fmt.Sprintf("%s.%d", name, i), item)...)
	}
	return out
}

// alike joins items of model's kind, dtype and rank, and nulls.
func alike(name string, items []record.Value, model record.Value) []array {
	dtype, rank := record.Uint8, model.Shape.Rank()
	if model.Kind == record.Tensor {
		dtype = model.DType
	} else if model.Kind != record.Bytes {
		if a, ok := texts(name, items); ok {
			return []array{a}
		}
	}
	scalars := model.Kind == record.Tensor && rank == 0
	flat := array{name: name, descr: descr(dtype)}
	offsets, shapes := make([]int64, len(items)+1), make([]int64, len(items)*rank)
	for i, item := range items {
		if scalars && item.Kind == record.Null {
			item.Data = make([]byte, dtype.Size())
		}
		flat.parts = append(flat.parts, item.Data)
		offsets[i+1] = offsets[i] + int64(len(item.Data)/dtype.Size())
		for d := range item.Shape.Rank() {
			shapes[i*rank+d] = int64(item.Shape.Dim(d))
		}
	}
	flat.shape = []int{int(offsets[len(items)])}
	out := []array{flat}
	if !scalars {
		out = append(out, arrays(name+".offsets", record.NewTensor(offsets, len(offsets)))...)
	}
	if rank > 0 {
		out = append(out, arrays(name+".shapes", record.NewTensor(shapes, len(items), rank))...)
	}
	return out
}

// texts makes an array of UTF-32 strings, unless that would lose or waste too much.
func texts(name string, items []record.Value) (array, bool) {
	width, total := 1, 0
	for _, item := range items {
		if n := len(item.Data); n > 0 && item.Data[n-1] == 0 {
			return array{}, false // NumPy takes trailing zeros for padding.
		}
		count := utf8.RuneCount(item.Data)
		width, total = max(width, count), total+count
	}
	if 4*(width*len(items)-total) > maxPadding {
		return array{}, false
	}
	data := make([]byte, 4*width*len(items))
	for i, item := range items {
		at := data[4*width*i:]
		for text := item.Data; len(text) > 0; at = at[4:] {
			r, size := utf8.DecodeRune(text)
			if r == utf8.RuneError && size == 1 {
				r = 0xdc00 + rune(text[0]) // as Python holds a file name that is not UTF-8
			}
			binary.LittleEndian.PutUint32(at, uint32(r))
			text = text[size:]
		}
	}
	return array{name, fmt.Sprintf("<U%d", width), []int{len(items)}, [][]byte{data}}, true
}
