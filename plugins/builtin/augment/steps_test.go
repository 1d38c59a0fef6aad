package augment

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

type params = map[string]any

// use is a step as a document would give it.
type use struct {
	name     string
	params   params
	children []use
}

func step(name string, p params, children ...use) use { return use{name, p, children} }

func (u use) bind(id string, in record.Schema) (*op.Step, error) {
	operators := Provider().Operators
	o := operators[slices.IndexFunc(operators, func(o op.Operator) bool { return o.Spec.Name == u.name })]
	p, err := op.NewParams(slices.DeleteFunc(slices.Clone(o.Spec.Params), func(p op.Param) bool { return p.Type == op.Steps }), u.params)
	if err != nil {
		return nil, err
	}
	compose := func(in record.Schema, from, _ int) (*op.Step, error) { // These tests have one step per range.
		return u.children[from].bind(id+"/"+strconv.Itoa(from), in)
	}
	return o.Bind(op.Config{ID: id, Params: p, In: in, Children: len(u.children), Compose: compose})
}

func schemaOf(s record.Sample) record.Schema {
	var schema record.Schema
	for _, f := range s.Fields {
		schema = schema.With(f.Name, f.Value.Type())
	}
	return schema
}

func (u use) mustBind(t testing.TB, s record.Sample) *op.Step {
	t.Helper()
	bound, err := u.bind(u.name, schemaOf(s))
	if err != nil {
		t.Fatal(err)
	}
	return bound
}

// runSeeds runs a kernel on n items that share s's payloads, each with its own seed.
func runSeeds(t testing.TB, k op.Kernel, s record.Sample, n int) []op.Item {
	t.Helper()
	c := op.Chunk{Items: make([]op.Item, n)}
	for i := range c.Items {
		c.Items[i].Sample = s.Share()
		c.Items[i].Seed = uint64(i)
	}
	if err := k.Run(context.Background(), &c); err != nil {
		t.Fatal(err)
	}
	return c.Items
}

// run also checks that no item fails, that the input is left alone and that the declared types hold.
func (u use) run(t testing.TB, s record.Sample, n int) []op.Item {
	t.Helper()
	bound, before := u.mustBind(t, s), s.Clone()
	items := runSeeds(t, bound.Kernel, s, n)
	for _, it := range items {
		if it.Err != nil || len(it.Fields) != len(bound.Out.Fields) {
			t.Fatalf("%v on %v gave %v, %v", u, schemaOf(s), schemaOf(it.Sample), it.Err)
		}
		for _, f := range it.Fields {
			if declared, ok := bound.Out.Lookup(f.Name); !ok || declared.Conflicts(f.Value.Type()) {
				t.Fatalf("%v declares %v but gave %v", u, bound.Out, schemaOf(it.Sample))
			}
		}
	}
	for _, f := range before.Fields {
		if !f.Value.Equal(*s.Get(f.Name)) {
			t.Fatalf("%v wrote to the shared field %s", u, f.Name)
		}
	}
	return items
}

func sampleOf(image record.Value, others ...record.Field) record.Sample {
	return record.Sample{Fields: append(others, record.Field{Name: "image", Value: image})}
}

var formats = []picture.Format{
	{DType: record.Uint8, Channels: 3}, {DType: record.Uint8, Channels: 1},
	{DType: record.Float32, Channels: 3}, {DType: record.Float32, Channels: 1},
}

func noise(f picture.Format, dims ...int) record.Value {
	shape, rng := record.Dims(append(dims, f.Channels)...), rand.NewPCG(1, 2)
	v := (&op.Chunk{}).Tensor(f.DType, record.Image, shape)
	for i := range shape.Len() {
		if level := uint8(20 + rng.Uint64()%200); f.DType == record.Uint8 {
			v.Data[i] = level
		} else {
			floats(v.Data)[i] = float32(level) / 255
		}
	}
	return v
}

func planar(v record.Value) record.Value {
	out, channels, size := v.Clone(), v.Shape.Dim(2), v.DType.Size()
	out.Role, out.Shape = record.Planar, record.Dims(channels, v.Shape.Dim(0), v.Shape.Dim(1))
	for i := range v.Shape.Len() {
		copy(out.Data[(i%channels*(v.Shape.Len()/channels)+i/channels)*size:][:size], v.Data[i*size:])
	}
	return out
}
