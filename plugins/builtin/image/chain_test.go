package image

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

type with = map[string]any

// written is a step as a document has it.
type written struct {
	name   string
	params with
}

// bindDrafted is bindAll for a chain whose first n steps are a draft.
func bindDrafted(in record.Schema, chain []written, n int) ([]*op.Step, error) {
	first, err := bindAll(op.Config{In: in, Drafted: true}, chain[:n])
	if err != nil {
		return nil, err
	}
	all, err := bindAll(op.Config{In: in}, chain)
	return append(first, all[n:]...), err
}

var operators = Provider().Operators

func bindAll(base op.Config, chain []written) ([]*op.Step, error) {
	var steps []*op.Step
	for i, w := range chain {
		o := operators[slices.IndexFunc(operators, func(o op.Operator) bool { return o.Spec.Name == "image."+w.name })]
		params, err := op.NewParams(o.Spec.Params, w.params)
		if err != nil {
			return nil, err
		}
		base.ID, base.Params = fmt.Sprint(w.name, "#", i), params
		step, err := o.Bind(base)
		if err != nil {
			return nil, err
		}
		steps, base.In = append(steps, step), step.Out
	}
	return steps, nil
}

func schemaOf(s record.Sample) record.Schema {
	var schema record.Schema
	for _, f := range s.Fields {
		schema = schema.With(f.Name, f.Value.Type())
	}
	return schema
}

func mustBind(t testing.TB, s record.Sample, chain ...written) []*op.Step {
	t.Helper()
	steps, err := bindAll(op.Config{In: schemaOf(s)}, chain)
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

// kernels fuses runs of at most `longest` steps.
func kernels(steps []*op.Step, longest int) []op.Kernel {
	var out []op.Kernel
	for len(steps) > 0 {
		fused, n := steps[0].Fuser.Fuse(steps[:min(longest, len(steps))])
		if n < 2 {
			fused.Kernel, n = steps[0].Kernel, 1
		}
		out, steps = append(out, fused.Kernel), steps[n:]
	}
	return out
}

func runOn(t testing.TB, s record.Sample, steps []*op.Step, longest int) op.Item {
	t.Helper()
	c := op.Chunk{Items: []op.Item{{Sample: s.Share()}}}
	for _, k := range kernels(steps, longest) {
		if err := k.Run(context.Background(), &c); err != nil {
			t.Fatal(err)
		}
	}
	return c.Items[0]
}

func sampleOf(image record.Value) record.Sample {
	return record.Sample{Fields: []record.Field{{Name: "image", Value: image}}}
}

func tensor[T record.Element](role record.Role, elements []T, dims ...int) record.Value {
	v := record.NewTensor(elements, dims...)
	v.Role = role
	return v
}

func noise(rng *op.Rand, role record.Role, dims ...int) record.Value {
	data := make([]byte, record.Dims(dims...).Len())
	for i := range data {
		data[i] = byte(rng.Below(256))
	}
	return tensor(role, data, dims...)
}

func withOrientation(jpeg []byte, orientation int) []byte {
	exif := []byte("\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00")
	return slices.Concat(jpeg[:2], exif, []byte{byte(orientation), 0, 0, 0, 0, 0, 0}, jpeg[2:])
}
