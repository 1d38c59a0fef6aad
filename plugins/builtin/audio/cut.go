package audio

import (
	"fmt"
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

// cut is the parameters offset and duration.
type cut struct{ offset, duration seconds }

// seconds is a parameter that is a number, or names a field with one.
type seconds struct {
	param, field string
	// value also stands for a null in the field.
	value float64
}

func newCut(cfg op.Config) (cut, error) {
	whole := bitstream.Whole()
	c := cut{seconds{param: "offset", value: whole.Offset}, seconds{param: "duration", value: whole.Duration}}
	for _, s := range []*seconds{&c.offset, &c.duration} {
		if err := s.bind(cfg); err != nil {
			return c, &op.ParamError{Name: s.param, Err: err}
		}
	}
	return c, nil
}

func (c cut) given() bool {
	return c.fields() != nil || bitstream.Span{Offset: c.offset.value, Duration: c.duration.value} != bitstream.Whole()
}

func (c cut) fields() (names []string) {
	for _, s := range []seconds{c.offset, c.duration} {
		if s.field != "" {
			names = append(names, s.field)
		}
	}
	return names
}

func (c cut) of(it *op.Item) (span bitstream.Span, err error) {
	if span.Offset, err = c.offset.of(it); err == nil {
		span.Duration, err = c.duration.of(it)
	}
	return span, err
}

func (s *seconds) bind(cfg op.Config) error {
	given := cfg.Params[s.param]
	if given == nil {
		return nil
	}
	if s.field, _ = given.(string); s.field != "" {
		return op.Expect(cfg.In, s.field, record.Type{})
	}
	number, _ := op.Param{Type: op.Float}.Convert(given)
	var isNumber bool
	if s.value, isNumber = number.(float64); !isNumber || !s.allows(s.value) {
		return fmt.Errorf("must be %s, or the name of a field, not %v", s.allowed(), given)
	}
	return nil
}

func (s seconds) allows(x float64) bool {
	return x > 0 && !math.IsInf(x, 1) || x == 0 && s.param == "offset"
}

func (s seconds) allowed() string {
	if s.param == "offset" {
		return "0 or more seconds"
	}
	return "more than 0 seconds"
}

func (s seconds) of(it *op.Item) (float64, error) {
	if s.field == "" {
		return s.value, nil
	}
	v, err := it.Need(s.field)
	if err != nil {
		return 0, fmt.Errorf("%w; `%s` needs seconds there, or null", err, s.param)
	}
	if v.Kind == record.Null {
		return s.value, nil
	}
	x, isNumber := numberIn(*v)
	switch {
	case !isNumber:
		return 0, fmt.Errorf("field %q is %s, but `%s` needs one number there, as float32, float64, int32 or int64", s.field, v.Type(), s.param)
	case !s.allows(x):
		return 0, fmt.Errorf("field %q is %g, but `%s` must be %s, or null", s.field, x, s.param, s.allowed())
	}
	return x, nil
}

func numberIn(v record.Value) (_ float64, ok bool) {
	switch {
	case v.Kind != record.Tensor || v.Shape.Len() != 1:
	case v.DType == record.Float32:
		return float64(record.Elements[float32](v)[0]), true
	case v.DType == record.Float64:
		return record.Elements[float64](v)[0], true
	case v.DType == record.Int32:
		return float64(record.Elements[int32](v)[0]), true
	case v.DType == record.Int64:
		return float64(record.Elements[int64](v)[0]), true
	}
	return 0, false
}
