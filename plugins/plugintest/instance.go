package plugintest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment"
)

// instance is one started copy of the plugin.
type instance struct {
	operators []op.Operator
	env       op.Env
	closer    io.Closer
	datasets  []op.Dataset
}

func (t Tester) start(ctx context.Context, env op.Env, assets map[string]string) (*instance, error) {
	provider, closer, err := t.Open(ctx, env, assets)
	if err != nil {
		return nil, err
	}
	in := &instance{operators: augment.WithWarps(provider).Operators, env: env, closer: closer}
	for _, source := range provider.Sources {
		if source.Spec.Extensions != nil { // Others have no files for a case to name.
			in.operators = append(in.operators, in.asOperator(ctx, source))
		}
	}
	return in, nil
}

func (in *instance) close() {
	for _, dataset := range in.datasets {
		_ = dataset.Close() // It was only read.
	}
	if in.closer != nil {
		_ = in.closer.Close() // The results are in, and none depends on this.
	}
}

// operator finds an operator by name. The empty name stands for the only one.
func (in *instance) operator(name string) (op.Operator, error) {
	names := make([]string, len(in.operators))
	for i, o := range in.operators {
		names[i] = o.Spec.Name
	}
	switch i := slices.Index(names, name); {
	case len(names) == 0:
		return op.Operator{}, errors.New("the plugin has no operators")
	case i >= 0:
		return in.operators[i], nil
	case name != "":
		return op.Operator{}, op.Unknown("operator", name, names)
	case len(names) > 1:
		return op.Operator{}, fmt.Errorf("the plugin has several operators, so name the `operator`: %s", strings.Join(names, ", "))
	}
	return in.operators[0], nil
}

// use is an operator as a step of a pipeline would name it.
type use struct {
	operator string
	params   map[string]any
	field    string
	fields   map[string]string
	in       record.Schema
}

// step is a use, bound in one instance.
type step struct {
	*op.Step
	spec op.Spec
	cfg  op.Config
}

func (in *instance) bind(u use) (*step, error) {
	o, err := in.operator(u.operator)
	if err != nil {
		return nil, err
	}
	if o.Spec.Kind == op.Stream || o.Spec.Kind == op.Composite {
		return nil, fmt.Errorf("%s is a %s, which only a pipeline can run", o.Spec.Name, o.Spec.Kind)
	}
	params, err := op.NewParams(o.Spec.Params, u.params)
	if err != nil {
		return nil, err
	}
	cfg := op.Config{
		ID: o.Spec.Name, Field: u.field, Fields: u.fields, Params: params, In: u.in, Batched: o.Spec.Kind == op.BatchMap, Env: in.env,
	}
	bound, err := o.Bind(cfg)
	return &step{bound, o.Spec, cfg}, err
}

// schemaOf describes s as a source would: with kinds, dtypes and ranks, but no sizes.
func schemaOf(s record.Sample) record.Schema {
	schema := record.Schema{Fields: map[string]record.Type{}}
	for _, f := range s.Fields {
		t := f.Value.Type()
		for i := range t.Shape {
			t.Shape[i] = record.AnyDim
		}
		schema.Fields[f.Name] = t
	}
	return schema
}

// outcome is what became of one sample.
type outcome struct {
	// samples has one entry after a map, none if a filter dropped it, and a flat-map's children.
	samples []record.Sample
	err     error
}

func chunkOf(inputs []record.Sample) *op.Chunk {
	c := &op.Chunk{Items: make([]op.Item, len(inputs))}
	for i := range inputs {
		c.Items[i].Sample = inputs[i].Clone()
	}
	return c
}

// run applies the step to copies of inputs, as one chunk.
func (s *step) run(ctx context.Context, inputs ...record.Sample) []outcome {
	c := chunkOf(inputs)
	err := ctx.Err()
	if err == nil {
		err = s.Kernel.Run(ctx, c)
	}
	outcomes := make([]outcome, len(inputs))
	for i := range outcomes {
		switch it := &c.Items[i]; {
		case err != nil && len(inputs) > 1: // The executor, too, retries each sample alone.
			outcomes[i] = s.one(ctx, inputs[i])
		case err != nil:
			outcomes[i].err = err
		case it.Err != nil:
			outcomes[i].err = it.Err
		case s.Kind == op.FlatMap:
			outcomes[i].samples = it.Children
		case !it.Dropped:
			outcomes[i].samples = []record.Sample{it.Sample}
		}
	}
	return outcomes
}

func (s *step) one(ctx context.Context, input record.Sample) outcome { return s.run(ctx, input)[0] }
