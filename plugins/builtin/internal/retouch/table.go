package retouch

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// table gives each level of a uint8 channel a new one.
type table [256]uint8

// tables has one for each channel.
type tables [3]table

// tableOf clips the levels that f gives.
func tableOf(f func(level int) int) (t table) {
	for level := range t {
		t[level] = uint8(min(max(f(level), 0), 255))
	}
	return t
}

var identity = tableOf(func(level int) int { return level })

func (e *Editor) lookUp(t *tables) {
	if *t == (tables{identity, identity, identity}) {
		return
	}
	e.Flush()
	if format := e.Draft.Form().Format; format.Channels == 3 {
		e.Draft.Map(format, t.applyToRGB)
	} else {
		e.Draft.Map(format, t[0].apply)
	}
}

func (t *table) apply(dst, src []byte) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = t[x]
	}
}

func (t *tables) applyToRGB(dst, src []byte) {
	dst = dst[:len(src)]
	for i := 0; i < len(src)-2; i += 3 {
		dst[i], dst[i+1], dst[i+2] = t[0][src[i]], t[1][src[i+1]], t[2][src[i+2]]
	}
}

// LookUp replaces each level of a uint8 image by its entry in a table, of 256 bytes for each channel.
func (e *Editor) LookUp(levels []byte) {
	t := tables{identity, identity, identity}
	for c := range len(levels) / 256 {
		t[c] = table(levels[256*c:])
	}
	e.lookUp(&t)
}

// stretching takes low to black and high to white, as Pillow rounds it.
func stretching(low, high float32) table {
	if low >= high {
		return identity
	}
	scale := 255 / float64(high-low)
	return tableOf(func(level int) int { return int(float64(float64(level)*scale) - float64(float64(low)*scale)) })
}

// SolarizeAdd adds to the levels below the threshold. It needs uint8.
func (e *Editor) SolarizeAdd(add, threshold int) error {
	t := tableOf(func(level int) int {
		if level < threshold {
			return level + add
		}
		return level
	})
	e.lookUp(&tables{t, t, t})
	return nil
}

// Equalize flattens each channel's histogram. A float image is taken through 256 levels and back.
func (e *Editor) Equalize() error {
	e.Flush()
	d, format := e.Draft, e.Draft.Form().Format
	if format.DType == record.Float32 {
		d.Map(picture.Format{DType: record.Uint8, Channels: format.Channels}, quantize)
		defer d.ToFloat()
	}
	m, err := d.Peek()
	if err != nil {
		return err
	}
	var counts [3]histogram
	if m.Channels == 3 {
		for p := m.Data; len(p) >= 3; p = p[3:] {
			counts[0][p[0]]++
			counts[1][p[1]]++
			counts[2][p[2]]++
		}
	} else {
		for _, x := range m.Data {
			counts[0][x]++
		}
	}
	e.lookUp(&tables{counts[0].flattening(), counts[1].flattening(), counts[2].flattening()})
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

// flattening maps each level to its rank among the pixels. As in Pillow, those of the highest level in
// use are not counted, and with too few others nothing changes.
func (h *histogram) flattening() (t table) {
	total, highest := 0, 0
	for _, count := range h {
		if count > 0 {
			total, highest = total+int(count), int(count)
		}
	}
	step, below := (total-highest)/255, 0
	if step == 0 {
		return identity
	}
	for level, count := range h {
		t[level] = uint8(min((below+step/2)/step, 255))
		below += int(count)
	}
	return t
}
