package table

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

func cast() op.Operator {
	choices := []string{record.String.String(), record.Bytes.String()}
	for dtype := record.Bool; dtype.Valid(); dtype++ {
		choices = append(choices, dtype.String())
	}
	spec := op.Spec{
		Name: "cast", Kind: op.Map, Traits: op.Traits{Deterministic: true, Cost: 2}, Reads: anyField, Writes: anyField,
		Doc: "Converts `field` to another type, or gives it a role. Text is parsed as one number, a fraction is dropped, " +
			"and a value that an integer type cannot hold is an error.",
		Params: append([]op.Param{{Name: "dtype", Type: op.String, Choices: choices, Doc: "The new type. Only `role: none` does without one."}}, roleParams()...),
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := onField(spec, cfg)
		if err != nil {
			return nil, err
		}
		from, to := cfg.In.Fields[cfg.Field], record.Type{Kind: record.Tensor}
		if !cfg.Params.Has("dtype") {
			return step, onlyStay(cfg, step)
		}
		if name := []byte(cfg.Params.String("dtype")); to.DType.UnmarshalText(name) != nil {
			if err := to.Kind.UnmarshalText(name); err != nil {
				return nil, err
			}
		} else if to.Role, to.Shape = from.Role, from.Shape; from.Kind == record.String || from.Kind == record.Bytes {
			to.Shape = []int{}
		}
		mark, err := readRole(cfg.Params, &to)
		if err != nil {
			return nil, err
		}
		step.Out = step.Out.With(cfg.Field, to)
		if step.Out.Mirrors, err = readMirrors(cfg); err != nil {
			return nil, err
		}
		step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
			v, err := it.Need(cfg.Field)
			if err != nil {
				return err
			}
			out, err := convert(c, *v, to)
			out.Marks = v.Marks
			if err == nil && mark != nil {
				err = mark(c, &out)
			}
			if err != nil {
				return fmt.Errorf("cannot cast field %q to %s: %w", cfg.Field, cfg.Params.String("dtype"), err)
			}
			*v = out
			if mark == nil || cfg.Batched {
				return nil
			}
			return picture.Adopt(c, it, cfg.Field, step.Out.Mirrors)
		})
		if mark == nil && to.Kind == record.Tensor && from.NotNull().Kind == record.Tensor {
			step.Columns = func(c *op.Chunk, t *op.Table) bool {
				return changeColumn(t, cfg.Field, func(column *record.Column) (record.Value, error) {
					if column.Nulls != nil || column.Kind != record.Tensor {
						return record.Value{}, errNull
					}
					return convertTensor(c, elementsOf(column), to.DType)
				})
			}
		}
		return step, nil
	}}
}

// onlyStay completes a cast that keeps the field's type, and so also takes ragged lists and nulls.
func onlyStay(cfg op.Config, step *op.Step) error {
	if cfg.Params.String("role") != record.NoRole.String() {
		return op.BadParam("dtype", "is required, except with `role: none`")
	}
	to := cfg.In.Fields[cfg.Field]
	mark, err := readRole(cfg.Params, &to)
	step.Out = step.Out.With(cfg.Field, to)
	step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
		if v := it.Get(cfg.Field); v != nil {
			return mark(c, v)
		}
		return nil
	})
	return err
}

func convert(c *op.Chunk, v record.Value, to record.Type) (record.Value, error) {
	switch {
	case isText(v.Kind) && to.Kind != record.Tensor:
		if v.Kind = to.Kind; to.Kind == record.String && !utf8.Valid(v.Data) {
			return v, errors.New("it is not UTF-8")
		}
		return v, nil
	case isText(v.Kind):
		text := string(bytes.TrimSpace(bytes.TrimPrefix(v.Data, []byte("\ufeff"))))
		out := c.Tensor(to.DType, record.NoRole, record.Shape{})
		if n, ok := parseNumber(text); !ok || !n.store(to.DType, out.Data) {
			return v, fmt.Errorf("%.40q is not a number of that type", text)
		}
		return out, nil
	case v.Kind == record.Tensor && to.Kind == record.Tensor:
		return convertTensor(c, v, to.DType)
	case v.Kind == record.List && len(v.Items) == 0 && to.Kind == record.Tensor:
		return c.Tensor(to.DType, record.NoRole, record.Dims(0)), nil
	}
	n, ok := scalar(&v)
	switch {
	case v.Kind == record.Null:
		return v, errors.New("it is null; to drop samples that lack it, put a `filter` on the field first")
	case v.Kind == record.List:
		return v, errors.New("it is a list that holds text or nulls, or whose rows differ in length")
	case !ok:
		return v, fmt.Errorf("it is %s, and only a single number becomes text", v.Type())
	}
	out := record.NewString(n.String())
	out.Kind = to.Kind
	return out, nil
}
