package wasmhost_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

type params = map[string]any

func load(t testing.TB, module []byte, options wasmhost.Options) *wasmhost.Plugin {
	t.Helper()
	p, err := wasmhost.Load(t.Context(), module, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

// tryBind binds "operator" or "operator@field", with the operator's name as the step's id.
func tryBind(p *wasmhost.Plugin, name string, raw params) (*op.Step, error) {
	name, field, _ := strings.Cut(name, "@")
	for _, o := range p.Provider().Operators {
		if o.Spec.Name == name {
			checked, err := op.NewParams(o.Spec.Params, raw)
			if err != nil {
				return nil, err
			}
			return o.Bind(op.Config{ID: name, Field: field, Params: checked, In: record.Schema{Open: true}})
		}
	}
	return nil, fmt.Errorf("no operator %s", name)
}

func bind(t testing.TB, p *wasmhost.Plugin, name string, raw params) *op.Step {
	t.Helper()
	step, err := tryBind(p, name, raw)
	if err != nil {
		t.Fatal(err)
	}
	return step
}

// chunkOf makes a sample of each value, with a key and a seed from its index.
func chunkOf(field string, values ...record.Value) *op.Chunk {
	c := &op.Chunk{Items: make([]op.Item, len(values))}
	for i, v := range values {
		c.Items[i].Key, c.Items[i].Seed = fmt.Sprint("key", i), uint64(i)
		c.Items[i].Set(field, v.Clone())
	}
	return c
}

func labels(values ...int64) *op.Chunk {
	var scalars []record.Value
	for _, v := range values {
		scalars = append(scalars, record.NewScalar(v))
	}
	return chunkOf("label", scalars...)
}

func texts(values ...string) *op.Chunk {
	var strs []record.Value
	for _, v := range values {
		strs = append(strs, record.NewString(v))
	}
	return chunkOf("text", strs...)
}

// image has no value of 0.
func image(height, width int) record.Value {
	pixels := make([]uint8, height*width*3)
	for i := range pixels {
		pixels[i] = uint8(1 + i*7%255)
	}
	v := record.NewTensor(pixels, height, width, 3)
	v.Role = record.Image
	return v
}

func run(t testing.TB, c *op.Chunk, steps ...*op.Step) *op.Chunk {
	t.Helper()
	for _, step := range steps {
		if err := step.Kernel.Run(t.Context(), c); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func fuse(t testing.TB, steps ...*op.Step) *op.Step {
	t.Helper()
	fused, n := steps[0].Fuser.Fuse(steps)
	if n != len(steps) {
		t.Fatalf("fused %d of %d steps", n, len(steps))
	}
	return &op.Step{Kernel: fused.Kernel}
}

// show describes what became of each item. It writes out strings and int64 elements.
func show(c *op.Chunk) string {
	var items []string
	for _, it := range c.Items {
		switch {
		case it.Err != nil:
			items = append(items, fmt.Sprintf("%s: %v", it.FailedStep, it.Err))
		case it.Dropped:
			items = append(items, "dropped")
		case it.Children != nil:
			var children []string
			for _, child := range it.Children {
				children = append(children, showSample(child))
			}
			items = append(items, "("+strings.Join(children, ", ")+")")
		default:
			items = append(items, showSample(it.Sample))
		}
	}
	return strings.Join(items, " | ")
}

func showSample(s record.Sample) string {
	var fields []string
	for _, f := range s.Fields {
		var content any = f.Value.Type()
		if f.Value.Kind == record.String {
			content = string(f.Value.Data)
		} else if f.Value.DType == record.Int64 {
			content = strings.Trim(fmt.Sprint(record.Elements[int64](f.Value)), "[]")
		}
		fields = append(fields, fmt.Sprintf("%s=%v", f.Name, content))
	}
	return strings.Join(fields, " ")
}

func expect(t testing.TB, c *op.Chunk, want string) {
	t.Helper()
	if got := show(c); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
