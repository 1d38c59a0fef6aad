package mp3

import (
	"math"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/dsp"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

const powerCount = 1 << 15 // over twice the largest quantized value

// powers holds x**(4/3) with the sign of x, at x modulo powerCount.
var powers = sync.OnceValue(func() *[powerCount]float32 {
	const largest = 15 + 1<<13
	var p [powerCount]float32
	for x := 1; x < largest; x++ {
		p[x] = float32(portable.Pow(float64(x), 4.0/3))
		p[powerCount-x] = -p[x]
	}
	return &p
})

var roots = [4]float32{1, 1.189207115, math.Sqrt2, 1.681792831}

// quarterPower returns 2**(n/4), or 0 for what is far too faint to hear and would be slow to compute with.
func quarterPower(n int) float32 {
	if n < -4*80 {
		return 0
	}
	return roots[n&3] * math.Float32frombits(uint32(127+n>>2)<<23)
}

var preemphasis = [maxBands]int{11: 1, 1, 1, 1, 2, 2, 3, 3, 3, 2}

// bandGains sets the factor by which each band's lines are multiplied.
func bandGains(gains *[256]float32, g *granule, f *factors) {
	for i, b := range g.layout.bands {
		factor := int(f.value[i])
		if g.preemphasis && b.window == longWindow {
			factor += preemphasis[i]
		}
		gains[i] = quarterPower(g.gain - 210 - 8*g.windowGain[b.window&3] - factor<<(g.factorShift&3))
	}
}

func unmix(mid, side *float32) {
	*mid, *side = (*mid+*side)*(1/math.Sqrt2), (*mid-*side)*(1/math.Sqrt2)
}

// unjoin turns joint stereo into left and right. The granule and the factors are the right channel's.
func unjoin(left, right *spectrum, h header, g *granule, f *factors) {
	if !h.intensity() {
		for i := range left {
			unmix(&left[i], &right[i])
		}
		return
	}
	// Intensity stereo holds above the last band in which the right channel has lines, window by window.
	bands, last := g.layout.bands, [4]int{-1, -1, -1, -1}
	for i, b := range bands {
		for _, at := range g.layout.place[b.start:b.end] {
			if right[at] != 0 {
				last[b.window], last[longWindow] = i, i
			}
		}
	}
	top := 3 // The top band of each window has no factor, and takes that of the band below.
	if g.blocks == longBlocks {
		top = 1
	}
	for i, b := range bands {
		from := i
		if i >= len(bands)-top {
			from -= top
		}
		position, bits := int(f.value[from]), int(f.bits[from])
		if from <= last[b.window] { // That band is no intensity band, so this one stands in the middle.
			position, bits = 3*(h.granules()-1), 0
		}
		l, r, ok := panning(h, g, position, bits)
		for _, at := range g.layout.place[b.start:b.end] {
			if ok && i > last[b.window] {
				left[at], right[at] = left[at]*l, left[at]*r
			} else if h.midSide() {
				unmix(&left[at], &right[at])
			}
		}
	}
}

// panning returns each channel's share at an intensity position, unless the position means "none".
func panning(h header, g *granule, position, bits int) (left, right float32, ok bool) {
	if h.mpeg1() {
		sin, cos := dsp.Turn(position, 24)
		return float32(sin / (sin + cos)), float32(cos / (sin + cos)), position < 7
	}
	left, right = 1, quarterPower(-((position + 1) / 2 << (g.compress & 1)))
	if position%2 == 1 {
		left, right = right, left
	}
	return left, right, bits == 0 || position != 1<<bits-1
}
