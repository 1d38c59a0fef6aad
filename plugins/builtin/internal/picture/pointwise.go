package picture

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// pixelMap is one pointwise edit.
type pixelMap struct {
	in, out Format
	apply   func(dst, src []byte)
	// With no apply, the edit is pixel.Gray if gray is set, and otherwise pixel.ToFloat.
	gray bool
	norm *pixel.Norm
}

// Map adds a pointwise edit, which turns pixels of the present format into pixels of format out.
// apply is called later, on any number of interleaved pixels at a time, and only on those that are
// needed. Its result for a pixel must depend on nothing else. dst and src do not overlap.
func (d *Draft) Map(out Format, apply func(dst, src []byte)) {
	d.add(pixelMap{out: out, apply: apply})
}

// Grayscale replaces each pixel by its luma, in the given number of equal channels.
func (d *Draft) Grayscale(channels int) {
	if channels != 1 || d.form.Channels != 1 {
		d.add(pixelMap{out: Format{DType: d.form.DType, Channels: channels}, gray: true})
	}
}

// ToFloat turns uint8 values into float32 ones from 0 to 1.
func (d *Draft) ToFloat() {
	if d.form.DType == record.Uint8 {
		d.add(pixelMap{out: Format{DType: record.Float32, Channels: d.form.Channels}})
	}
}

// NewNorm checks the parameters mean and std.
func NewNorm(mean, std []float64) (*pixel.Norm, error) {
	const count = "must have one value, or one per channel"
	if len(mean) == 0 || len(mean) > pixel.MaxChannels {
		return nil, op.BadParam("mean", count)
	}
	if len(std) == 0 || len(std) > pixel.MaxChannels {
		return nil, op.BadParam("std", count)
	}
	var norm pixel.Norm
	for c := range pixel.MaxChannels {
		norm.Mean[c], norm.Std[c] = float32(mean[c%len(mean)]), float32(std[c%len(std)])
		if norm.Std[c] == 0 {
			return nil, op.BadParam("std", "must not be 0")
		}
	}
	return &norm, nil
}

// Normalize applies norm, which must not change afterwards, to a float32 image.
func (d *Draft) Normalize(norm *pixel.Norm) {
	if last := lastToFloat(d.leg().maps); last != nil && last.norm == nil {
		last.norm = norm
		return
	}
	d.add(pixelMap{out: d.form.Format, norm: norm})
}

func (d *Draft) add(m pixelMap) {
	m.in, d.form.Format = d.form.Format, m.out
	l := d.leg()
	l.maps = append(l.maps, m)
}

func (m *pixelMap) run(dst, src []byte) {
	switch {
	case m.apply != nil:
		m.apply(dst, src)
	case m.gray:
		pixel.Gray(dst, src, m.in, m.out.Channels)
	default:
		pixel.ToFloat(dst, src, m.in, m.norm, 0)
	}
}
