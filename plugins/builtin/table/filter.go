package table

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/length"
)

func filter() op.Operator {
	spec := op.Spec{
		Name: "filter", Kind: op.Filter, Traits: cheap, Reads: anyField,
		Doc: "Keeps the samples whose `field` meets all the given conditions. A sample whose field is missing or null meets only `present: false`.",
		Params: []op.Param{
			{Name: "equals", Type: op.Any, Doc: "A number, string or boolean, or a list of those that are allowed."},
			{Name: "not_equals", Type: op.Any, Doc: "A value, or a list of those that are dropped."},
			{Name: "min", Type: op.Any, Doc: "The least number allowed."},
			{Name: "max", Type: op.Any, Doc: "The greatest number allowed."},
			{Name: "min_length", Type: op.Int, Min: new(0.0), Doc: "The least length: characters, bytes, items, audio samples, or rows of another tensor."},
			{Name: "max_length", Type: op.Int, Min: new(0.0), Doc: "The greatest length."},
			{Name: "present", Type: op.Bool, Default: true, Doc: "With false, keeps only the samples that lack the field."},
		},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := onField(spec, cfg)
		if err != nil {
			return nil, err
		}
		conditions, err := readConditions(cfg.Params)
		if err != nil {
			return nil, err
		}
		present := cfg.Params.Bool("present")
		keeps := func(v *record.Value) (bool, error) {
			if v == nil || v.Kind == record.Null || !present {
				return present == (v != nil && v.Kind != record.Null), nil
			}
			for _, condition := range conditions {
				if met, err := condition(v); err != nil || !met {
					return false, err
				}
			}
			return true, nil
		}
		step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error {
			v := it.Get(cfg.Field)
			kept, err := keeps(v)
			if err != nil {
				return fmt.Errorf("field %q is %s, %w", cfg.Field, v.Type(), err)
			}
			it.Dropped = !kept
			return nil
		})
		step.Columns = func(_ *op.Chunk, t *op.Table) bool { return filterColumn(t, cfg.Field, keeps) }
		return step, nil
	}}
}

func filterColumn(t *op.Table, field string, keeps condition) bool {
	column, ok := t.Columns[field]
	if !ok {
		return false
	}
	t.Keep = make([]int32, 0, t.Rows)
	var v record.Value
	for row := range t.Rows {
		v = column.Row(row)
		kept, err := keeps(&v)
		if err != nil {
			return false
		} else if kept {
			t.Keep = append(t.Keep, int32(row))
		}
	}
	return true
}

type condition func(*record.Value) (bool, error)

func readConditions(p op.Params) ([]condition, error) {
	var conditions []condition
	for _, name := range []string{"equals", "not_equals"} {
		if !p.Has(name) {
			continue
		}
		set, err := readSet(name, p[name])
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, func(v *record.Value) (bool, error) {
			found, err := set.has(v)
			return found == (name == "equals"), err
		})
	}
	// The bounds are of any type because a Float parameter would round ids and nanosecond times.
	for _, name := range []string{"min", "max"} {
		if !p.Has(name) {
			continue
		}
		bound, ok := literal(p[name])
		if !ok {
			return nil, op.BadParam(name, "takes a number, not %#v", p[name])
		}
		conditions = append(conditions, func(v *record.Value) (bool, error) {
			x, ok := scalar(v)
			if !ok {
				return false, errors.New("but min and max need one number")
			}
			return x.equals(bound) || x.beyond(bound, name == "min"), nil
		})
	}
	if p.Has("min_length") || p.Has("max_length") {
		conditions = append(conditions, func(v *record.Value) (bool, error) {
			n, err := length.Of(v)
			return n >= p.Int("min_length") && (!p.Has("max_length") || n <= p.Int("max_length")), err
		})
	}
	return conditions, nil
}

// set is the values of equals or not_equals.
type set struct {
	texts   []string
	numbers []number
}

func readSet(name string, written any) (s set, err error) {
	values, isList := written.([]any)
	if !isList {
		values = []any{written}
	}
	for _, value := range values {
		if text, ok := value.(string); ok {
			s.texts = append(s.texts, text)
		} else if n, ok := literal(value); ok {
			s.numbers = append(s.numbers, n)
		} else {
			return s, op.BadParam(name, "takes numbers, strings and booleans, not %v", value)
		}
	}
	return s, nil
}

func (s set) has(v *record.Value) (bool, error) {
	if x, ok := scalar(v); ok && len(s.texts) == 0 {
		return slices.ContainsFunc(s.numbers, x.equals), nil
	}
	if (v.Kind == record.String || v.Kind == record.Bytes) && len(s.numbers) == 0 {
		return slices.Contains(s.texts, string(v.Data)), nil
	}
	return false, errors.New("which cannot be compared with the given values; cast it, or quote them")
}
