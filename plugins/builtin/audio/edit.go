package audio

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// The last axes of what a step takes. Any axes before them are channels.
var (
	waveform = []string{"time"}
	spectra  = []string{"frequency", "time"}
)

// edit is a step that changes one float32 field.
type edit struct {
	takes []string
	// shape returns the result's dimensions, and may change its argument. Unknown ones are anyDim.
	shape func(dims []int) []int
	apply func(c *clip) error
	// readsRate says that apply uses the field with the sample rate, and writesRate that it sets it.
	readsRate, writesRate bool
}

// clip is the field that an edit works on, in one sample.
type clip struct {
	chunk *op.Chunk
	item  *op.Item
	field string
	record.Value
}

// operator completes spec as a map of the field audio.
func operator(spec op.Spec, bind func(op.Config) (edit, error)) op.Operator {
	ports := []op.Port{{Field: audioField, Type: record.Type{Kind: record.Tensor, DType: record.Float32}}}
	spec.Kind, spec.Reads, spec.Writes = op.Map, ports, ports
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := newStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		e, err := bind(cfg)
		if err != nil {
			return nil, err
		}
		return step, e.complete(step, cfg.In, ports[0].Type)
	}}
}

// fieldOf is the field that a step works on.
func fieldOf(cfg op.Config) string { return cmp.Or(cfg.Field, audioField) }

func (e edit) complete(step *op.Step, in record.Schema, want record.Type) error {
	field := step.Reads[0]
	t, _ := in.Lookup(field)
	rank := len(t.Shape)
	if t.Shape != nil {
		if err := e.check(field, t); err != nil {
			return err
		}
		t.Shape = e.shape(slices.Clone(t.Shape))
	}
	t.Kind, t.DType, t.Role = want.Kind, want.DType, roleAfter(t.Role, rank, len(t.Shape))
	step.Out = in.With(field, t)
	rate := rateField(field)
	if e.readsRate {
		if err := op.Expect(in, rate, rateType); err != nil {
			return err
		}
		step.Reads = append(step.Reads, rate)
	}
	if e.writesRate {
		step.Writes, step.Out = append(step.Writes, rate), step.Out.With(rate, rateType)
	}
	step.Kernel = op.Each(step.ID, func(c *op.Chunk, it *op.Item) error {
		v, err := it.Need(field)
		if err != nil {
			return err
		}
		if v.Kind != want.Kind || v.DType != want.DType {
			return op.Mismatch(field, v.Type(), want)
		}
		if err := e.check(field, v.Type()); err != nil {
			return err
		}
		return e.apply(&clip{c, it, field, *v})
	})
	return nil
}

func (e edit) check(field string, t record.Type) error {
	switch channels := len(t.Shape) - len(e.takes); {
	case len(e.takes) == len(spectra) && t.Role == record.Audio:
		return fmt.Errorf("field %q is a waveform, but the step needs a spectrogram; put audio.spectrogram before it", field)
	case channels != 0 && channels != 1:
		return fmt.Errorf("field %q is %s, but the step needs the axes %v, with or without a channel axis first", field, t, e.takes)
	}
	return nil
}

// roleAfter is the role of a result. Only channel x time that stays so keeps its own.
func roleAfter(role record.Role, rankBefore, rankAfter int) record.Role {
	if rankBefore == 2 && rankAfter == 2 {
		return role
	}
	return record.NoRole
}

func (c *clip) values() []float32 { return record.Elements[float32](c.Value) }

// last is the size of an axis, counted from the end: 1 is time.
func (c *clip) last(axis int) int { return c.Shape.Dim(c.Shape.Rank() - axis) }

// rewrite replaces the last axes of the clip by dims. It calls fill for each position in the other
// axes, with the new values there and the old ones.
func (c *clip) rewrite(axes int, dims []int, fill func(dst, src []float32)) error {
	outer := c.Shape.Slice()[:c.Shape.Rank()-axes]
	parts, shape := record.Dims(outer...).Len(), record.Dims(append(outer, dims...)...)
	if shape.Len() > maxValues {
		return fmt.Errorf("the result would be %v, which is over the limit of %d values", shape.Slice(), maxValues)
	}
	if err := c.chunk.Reserve(int64(shape.Len() * record.Float32.Size())); err != nil {
		return err
	}
	out := c.chunk.Output(c.item, c.field, record.Float32, roleAfter(c.Role, c.Shape.Rank(), shape.Rank()), shape)
	dst, src := record.Elements[float32](out), c.values()
	for i := range parts {
		fill(dst[i*(len(dst)/parts):][:len(dst)/parts], src[i*(len(src)/parts):][:len(src)/parts])
	}
	c.item.Set(c.field, out)
	return nil
}

// withLast replaces the last of dims.
func withLast(dims []int, last ...int) []int { return append(dims[:len(dims)-1], last...) }
