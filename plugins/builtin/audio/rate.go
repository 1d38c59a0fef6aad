package audio

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// rateField names the field with the sample rate of the clip in field.
func rateField(field string) string {
	if field == audioField {
		return "sample_rate"
	}
	return field + "_sample_rate"
}

var rateType = record.TensorType(record.Int64, record.NoRole)

// rateOf returns the sample rate in the named field.
func rateOf(it *op.Item, name string) (int, error) {
	v, err := it.Need(name)
	if err != nil {
		return 0, err
	}
	if v.Kind != record.Tensor || v.DType != record.Int64 || v.Shape.Rank() != 0 {
		return 0, op.Mismatch(name, v.Type(), rateType)
	}
	rate := int(record.Elements[int64](*v)[0])
	return rate, checkRate(rate)
}

func checkRate(rate int) error {
	if rate < 1 || rate > maxRate {
		return fmt.Errorf("the sample rate is %d Hz, but must be from 1 to %d", rate, maxRate)
	}
	return nil
}

// rateCheck finds a clip's rate in its field, in a parameter, or in both if they agree.
type rateCheck struct {
	field, param, fix string
	reads             bool // the field may exist
	stated            int  // by the parameter, or 0
}

func newRateCheck(cfg op.Config, param, fix string) rateCheck {
	r := rateCheck{field: rateField(fieldOf(cfg)), param: param, fix: fix, stated: cfg.Params.Int(param)}
	_, r.reads = cfg.In.Lookup(r.field)
	return r
}

func (r rateCheck) of(it *op.Item) (int, error) {
	if r.stated != 0 && !r.present(it) {
		return r.stated, nil
	}
	rate, err := rateOf(it, r.field)
	if err == nil && r.stated != 0 && rate != r.stated {
		err = fmt.Errorf("the clip's rate is %d Hz, but %s is %d; %s", rate, r.param, r.stated, r.fix)
	}
	return rate, err
}

func (r rateCheck) present(it *op.Item) bool { return r.reads && it.Get(r.field) != nil }
