package image

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

const (
	maxSide   = 1 << 15
	squareDoc = "The side of a square, or height and width."
)

type extent struct{ width, height int }

func sizeParam(doc string) op.Param {
	return op.Param{Name: "size", Type: op.Ints, Required: true, Min: new(1.0), Max: new(float64(maxSide)), Doc: doc}
}

func sizeOf(p op.Params) (extent, error) {
	sides := p.Ints("size")
	if len(sides) != 1 && len(sides) != 2 {
		return extent{}, op.BadParam("size", "must be one number, or height and width")
	}
	return extent{width: sides[len(sides)-1], height: sides[0]}, nil
}

// out is the Edit.Out of a step whose results all have this size.
func (e extent) out(f picture.Form) (picture.Form, error) {
	f.Width, f.Height = e.width, e.height
	return f, nil
}

type interval struct{ low, high float64 }

func rangeOf(p op.Params, name string) (interval, error) {
	ends := p.Floats(name)
	if len(ends) != 2 || ends[0] > ends[1] {
		return interval{}, op.BadParam(name, "must be two numbers, the smaller first")
	}
	return interval{ends[0], ends[1]}, nil
}

func (i interval) draw(rng *op.Rand) float64 { return rng.Uniform(i.low, i.high) }

func chanceParam(doc string) op.Param {
	return op.Param{Name: "p", Type: op.Float, Default: 0.5, Min: new(0.0), Max: new(1.0), Doc: doc}
}

var fillParam = op.Param{Name: "fill", Type: op.Floats, Default: 0, Doc: "The border's value, or one per channel. A mask gets 0."}

var paddingModeParam = op.Param{Name: "padding_mode", Type: op.String, Default: "constant", Choices: picture.PadModes, Doc: "What the border shows."}
