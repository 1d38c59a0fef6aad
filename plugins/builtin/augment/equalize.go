package augment

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/augment/internal/simd"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

// equalize flattens each channel's histogram. A float image is taken through 256 levels and back.
func (r *recolor) equalize() error {
	r.flush()
	d, format := r.draft, r.draft.Form().Format
	if format.DType == record.Float32 {
		d.Map(picture.Format{DType: record.Uint8, Channels: format.Channels}, quantize)
		defer d.ToFloat()
	}
	m, err := d.Pixels()
	if err != nil {
		return err
	}
	if m.Channels == 3 {
		equalizeRGB(m.Data)
	} else {
		equalizeGrey(m.Data)
	}
	return nil
}

func quantize(dst, src []byte) {
	adjust(nil, src, picture.Format{DType: record.Float32, Channels: 1}, []adjustment{func(b *block) {
		simd.Scale(b.planes[0], toLevel, 0, levelsOf(record.Uint8))
		simd.Narrow(dst, b.planes[0])
		dst = dst[len(b.planes[0]):]
	}})
}

type histogram [256]int32

func equalizeGrey(data []byte) {
	var counts histogram
	for _, x := range data {
		counts[x]++
	}
	table := counts.flattening()
	for i, x := range data {
		data[i] = table[x]
	}
}

func equalizeRGB(data []byte) {
	var reds, greens, blues histogram
	for p := data; len(p) >= 3; p = p[3:] {
		reds[p[0]]++
		greens[p[1]]++
		blues[p[2]]++
	}
	red, green, blue := reds.flattening(), greens.flattening(), blues.flattening()
	for p := data; len(p) >= 3; p = p[3:] {
		p[0], p[1], p[2] = red[p[0]], green[p[1]], blue[p[2]]
	}
}

// flattening maps each level to its rank among the pixels. As in Pillow, those of the highest level in
// use are not counted, and with too few others nothing changes.
func (h *histogram) flattening() (table [256]uint8) {
	total, highest := 0, 0
	for _, count := range h {
		if count > 0 {
			total, highest = total+int(count), int(count)
		}
	}
	step, below := (total-highest)/255, 0
	for level, count := range h {
		table[level] = uint8(level)
		if step > 0 {
			table[level] = uint8(min((below+step/2)/step, 255))
		}
		below += int(count)
	}
	return table
}
