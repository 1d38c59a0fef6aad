package chat

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
	"unsafe"

	"github.com/ardanlabs/jinja"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/element"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/template"
)

// view is data as a string, for as long as the sample lasts.
func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// convert gives what a template sees of a value in transformers. Media are only names there.
func convert(v *record.Value) (template.Value, error) {
	switch v.Kind {
	case record.String:
		if !utf8.Valid(v.Data) {
			return template.Value{}, errors.New("a string is not valid UTF-8")
		}
		return jinja.NewString(view(v.Data)), nil
	case record.Bytes:
		return jinja.NewString("<bytes>"), nil
	case record.List:
		items := make([]template.Value, len(v.Items))
		for i := range items {
			var err error
			if items[i], err = convert(&v.Items[i]); err != nil {
				return items[i], err
			}
		}
		return jinja.NewList(items), nil
	case record.Struct:
		return convertStruct(v)
	case record.Tensor:
		if v.Shape.Rank() > 1 && v.Role != record.Numbers {
			return jinja.NewString("<ndarray>"), nil
		}
		return convertTensor(*v, v.Shape.Slice())
	}
	return jinja.None(), nil
}

func convertStruct(v *record.Value) (template.Value, error) {
	d := jinja.NewDict()
	d.AsDict().Keys = make([]string, 0, len(v.Items)/2)
	for name, member := range v.Members() {
		converted, err := convert(member)
		if err != nil {
			return d, err
		}
		d.AsDict().Set(name, converted)
	}
	return d, nil
}

// convertTensor is NumPy's tolist.
func convertTensor(v record.Value, dims []int) (template.Value, error) {
	if len(dims) == 0 {
		return convertNumber(v)
	}
	items, data := make([]template.Value, dims[0]), v.Data
	for i := range items {
		size := len(data) / len(items)
		v.Data = data[i*size:][:size]
		var err error
		if items[i], err = convertTensor(v, dims[1:]); err != nil {
			return items[i], err
		}
	}
	return jinja.NewList(items), nil
}

func convertNumber(v record.Value) (template.Value, error) {
	switch n := element.Exact(v, 0).(type) {
	case bool:
		return jinja.NewBool(n), nil
	case int64:
		return jinja.NewInt(n), nil
	case uint64:
		if n > math.MaxInt64 {
			return template.Value{}, fmt.Errorf("the integer %d is too large for a template", n)
		}
		return jinja.NewInt(int64(n)), nil
	}
	return jinja.NewFloat(element.Float(v, 0)), nil
}
