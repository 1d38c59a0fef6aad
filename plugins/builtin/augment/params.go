package augment

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func chanceParam(byDefault float64, doc string) op.Param {
	return op.Param{Name: "p", Type: op.Float, Default: byDefault, Min: new(0.0), Max: new(1.0), Doc: doc}
}

// interval is the bounds of a uniform distribution.
type interval struct{ low, high float64 }

func (i interval) draw(rng *op.Rand) float64 { return rng.Uniform(i.low, i.high) }

// intervalParam reads [low, high], or one number that is both.
func intervalParam(p op.Params, name string) (interval, error) {
	v := p.Floats(name)
	if len(v) == 0 || len(v) > 2 || v[0] > v[len(v)-1] {
		return interval{}, op.BadParam(name, "must be one number, or two in rising order, not %v", v)
	}
	return interval{v[0], v[len(v)-1]}, nil
}

// positiveInterval is intervalParam for numbers above zero.
func positiveInterval(p op.Params, name string) (interval, error) {
	i, err := intervalParam(p, name)
	if err == nil && i.low <= 0 {
		err = op.BadParam(name, "must be above 0")
	}
	return i, err
}

func floats(data []byte) []float32 { return record.Elements[float32](record.Value{Data: data}) }
