package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const batchName = "batch"

// ValidField is the mask that padded batches carry: true for a real sample, false for a repeat.
const ValidField = "valid"

// Batch says how samples are joined.
type Batch struct {
	// Size is per rank. At 0 there is no batch step, and samples are delivered one by one.
	Size     int
	DropLast bool
	Pad      bool
	Fields   map[string]Join
	// In describes the samples that are joined. Rebind sets it.
	In   record.Schema
	node *Node
	// padding has the pad values that steps declare. Rebind sets it too.
	padding map[string]float64
}

// Join says how a field whose shape varies is joined: as a List, end to end if Jagged, or else padded to
// the largest shape.
type Join struct {
	List       bool
	Jagged     bool
	PadValue   float64
	MultipleOf int
	// Lengths, if set, names a new field that holds each sample's length before padding.
	Lengths string

	hasPadValue bool // The document gives it.
}

func batchOperator() op.Operator {
	return op.Operator{
		Spec: op.Spec{
			Name: batchName, Kind: op.Stream, Traits: op.Traits{Deterministic: true},
			Doc: "Joins samples into batches. Tensors gain a leading dimension; strings and bytes become lists.",
			Params: []op.Param{
				{Name: "size", Type: op.Int, Required: true, Min: new(1.0), Max: new(float64(1 << 20)), Doc: "Samples in each rank's batch."},
				{Name: "drop_last", Type: op.Bool, Default: false, Doc: "Drop an epoch's last batch if it is short."},
				{Name: "pad", Type: op.Bool, Doc: "Fill short batches by repeating real samples, and add a `valid` mask. The default with several ranks."},
				{Name: "fields", Type: op.Any, Doc: "For each field whose shape varies: `list`, `jagged`, or `{pad_value, multiple_of, lengths}`."},
			},
		},
		Bind: func(op.Config) (*op.Step, error) { return nil, errors.New("the plan itself joins batches") },
	}
}

func newBatch(n *Node, pad bool) (Batch, error) {
	b := Batch{Size: n.Params.Int("size"), DropLast: n.Params.Bool("drop_last"), Pad: pad, Fields: map[string]Join{}, node: n}
	if n.Params.Has("pad") {
		b.Pad = n.Params.Bool("pad")
	}
	fields, ok := n.Params["fields"].(map[string]any)
	if !ok && n.Params.Has("fields") {
		return b, op.BadParam("fields", "must be a map from field names to `list`, `jagged` or `{pad_value: 0}`")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		join, err := newJoin(name, fields[name])
		if err != nil {
			return b, op.BadParam("fields", "at %q: %w", name, err)
		}
		b.Fields[name] = join
	}
	return b, nil
}

func newJoin(field string, written any) (Join, error) {
	if written == "jagged" {
		return Join{Jagged: true, Lengths: field + ".lengths"}, nil
	}
	settings, ok := written.(map[string]any)
	if !ok {
		if written != "list" {
			return Join{}, fmt.Errorf("use `list`, `jagged` or `{pad_value: 0}`, not %v", written)
		}
		return Join{List: true}, nil
	}
	params, err := op.NewParams([]op.Param{
		{Name: "pad_value", Type: op.Float, Default: 0},
		{Name: "multiple_of", Type: op.Int, Default: 1, Min: new(1.0), Max: new(float64(1 << 20))},
		{Name: "lengths", Type: op.String},
	}, settings)
	return Join{
		PadValue: params.Float("pad_value"), hasPadValue: settings["pad_value"] != nil,
		MultipleOf: params.Int("multiple_of"), Lengths: params.String("lengths"),
	}, err
}

// paddingOf returns the declared pad values of those fields that reach the batch with varying lengths.
func paddingOf(steps []*Node, in record.Schema) map[string]float64 {
	padding := map[string]float64{}
	for _, n := range steps {
		maps.Copy(padding, n.Step.Padding)
		isPadded := func(name string) bool {
			_, ok := padding[name]
			return ok
		}
		if n.Kind() == op.Stream && slices.ContainsFunc(n.Step.Writes, isPadded) {
			clear(padding) // The step joins samples into rows of its own.
		}
	}
	maps.DeleteFunc(padding, func(name string, _ float64) bool {
		t, known := in.Fields[name]
		if !known {
			return !in.Open
		}
		return t.Shape != nil && !slices.Equal(t.Shape, []int{record.AnyDim})
	})
	return padding
}

// Join says how a field of type t is joined, if not by stacking equal shapes. What has a row per box
// becomes a list by default, since a batch should not change its form when the counts happen to agree.
func (b Batch) Join(field string, t record.Type) (join Join, ragged bool) {
	join, written := b.Fields[field]
	if value, declared := b.padding[field]; declared && b.Size > 0 && !join.List && !join.Jagged {
		if !join.hasPadValue {
			join.PadValue = value
		}
		join.MultipleOf = max(join.MultipleOf, 1)
		join.Lengths = cmp.Or(join.Lengths, field+".lengths")
		return join, true
	}
	if written {
		return join, true
	}
	perBox := t.Role == record.Boxes || t.Role == record.BoxValues || t.Role == record.Keypoints ||
		(t.Role == record.Mask && len(t.Shape) == 3 && t.Shape[2] != 1)
	declared, _ := b.In.Lookup(field)
	list := b.Size > 0 && (perBox || declared.Varies || (t.Kind != record.Tensor && t.Kind != record.Null))
	return Join{List: list}, list
}

func (b Batch) check(in record.Schema) error {
	where := pipeline.Step{ID: batchName}
	if b.node != nil {
		where = b.node.Written
	}
	if _, clash := in.Fields[ValidField]; clash && b.Pad {
		return where.Wrap(fmt.Errorf("padding adds the field %q, which the samples already have; rename theirs", ValidField))
	}
	for _, name := range slices.Sorted(maps.Keys(b.Fields)) {
		want := record.Type{Kind: record.Tensor}
		if b.Fields[name].List || b.Fields[name].Jagged {
			want = record.Type{}
		}
		if b.Fields[name].Jagged {
			if err := checkJagged(in, name, b.Fields[name].Lengths); err != nil {
				return where.Wrap(&op.ParamError{Name: "fields", Err: err})
			}
		}
		if err := op.Expect(in, name, want); err != nil {
			return where.Wrap(&op.ParamError{Name: "fields", Err: err})
		}
	}
	return nil
}

func checkJagged(in record.Schema, field, lengths string) error {
	if _, clash := in.Fields[lengths]; clash {
		return fmt.Errorf("jagged adds the field %q, which the samples already have; rename theirs", lengths)
	}
	t, _ := in.Lookup(field)
	if t = t.NotNull(); t.Kind != record.Tensor && t.Kind != record.Null && t.DType == 0 {
		return fmt.Errorf("field %q holds text, and jagged joins numbers; make ids of it with `hash_bucket`, or use `list`", field)
	}
	return nil
}

// Columns returns the fields that a batch makes of samples, with their types in one sample.
func (b Batch) Columns(in record.Schema) record.Schema {
	for name := range b.Fields {
		t, _ := in.Lookup(name)
		if t.NotNull().Uniform {
			t = record.Type{Members: t.NotNull().Members}
		}
		in = in.With(name, t)
	}
	out := in.Columns()
	// Nothing is left of objects whose members are all joined by name.
	maps.DeleteFunc(out.Fields, func(name string, t record.Type) bool {
		_, named := b.Fields[name]
		for path, m := range t.NotNull().Members {
			if _, joined := b.Fields[name+"."+path]; !joined && !m.Objects {
				return false
			}
		}
		return !named && t.NotNull().Kind == record.List && t.NotNull().Members != nil
	})
	return out
}

// batchedMembers describes the members of a batch's list of structs.
func batchedMembers(members map[string]record.Member) map[string]record.Member {
	members = maps.Clone(members)
	for path, m := range members {
		m.Type, m.Depth = record.Type{}, m.Depth+1
		members[path] = m
	}
	return members
}

func (b Batch) schema(in record.Schema) record.Schema {
	if b.Size == 0 {
		return in
	}
	out := record.Schema{Open: in.Open, Fields: map[string]record.Type{record.KeyField: {Kind: record.List}}}
	for name, t := range b.Columns(in).Fields {
		join, ragged := b.Join(name, t)
		switch {
		case join.List || t.NotNull().Members != nil:
			t = record.Type{Kind: record.List, Role: t.Role, Members: batchedMembers(t.NotNull().Members)}
		case join.Jagged:
			t = t.NotNull()
			if t.Kind = record.Tensor; t.Shape != nil {
				t.Shape = append([]int{record.AnyDim}, t.Shape[min(len(t.Shape), 1):]...)
			}
		case t.Shape != nil && ragged:
			t.Shape = slices.Repeat([]int{record.AnyDim}, len(t.Shape)+1)
		case t.Shape != nil:
			t.Shape = append([]int{record.AnyDim}, t.Shape...)
		}
		t.Present = nil
		out.Fields[name] = t
		if join.Jagged {
			out.Fields[join.Lengths] = record.TensorType(record.Int32, record.NoRole, record.AnyDim)
		} else if join.Lengths != "" {
			out.Fields[join.Lengths] = record.TensorType(record.Int64, record.NoRole, record.AnyDim)
		}
	}
	if b.Pad {
		out.Fields[ValidField] = record.TensorType(record.Bool, record.NoRole, record.AnyDim)
	}
	return out
}
