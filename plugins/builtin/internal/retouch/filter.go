package retouch

import (
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// filter applies a separable, symmetric filter to an image, a row at a time, with mirrored borders.
// Its weights are listed from the centre outwards.
type filter struct {
	src          picture.Image
	pitch        int       // elements in a row
	rows         []float32 // a float image itself, or a ring of the latest rows of a uint8 one
	slots, ready int       // how many rows fit there, and how many have been put there
	across, down []simd.Tap

	ring, padded, out []float32
}

var filters = sync.Pool{New: func() any { return new(filter) }}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func openFilter(src picture.Image, across, down []float32) *filter {
	f := filters.Get().(*filter)
	f.src, f.pitch = src, src.Width*src.Channels
	if src.DType == record.Uint8 {
		f.slots, f.ready = min(2*len(down)-1, src.Height), 0
		f.ring = resized(f.ring, f.slots*f.pitch)
		f.rows = f.ring
	} else {
		f.rows, f.slots, f.ready = src.Floats(), src.Height, src.Height
	}
	margin := (len(across) - 1) * src.Channels
	f.padded, f.out = resized(f.padded, f.pitch+2*margin), resized(f.out, f.pitch)
	f.across, f.down = resized(f.across, len(across)), resized(f.down, len(down))
	for i, w := range across {
		f.across[i] = simd.Tap{A: margin - i*src.Channels, B: margin + i*src.Channels, Weight: w}
	}
	for i, w := range down {
		f.down[i].Weight = w
	}
	return f
}

func (f *filter) close() {
	f.src, f.rows = picture.Image{}, nil
	filters.Put(f)
}

// mirror folds a position into 0 to n, as often as it takes, without repeating the edge.
func mirror(at, n int) int {
	if uint(at) < uint(n) {
		return at
	}
	period := max(2*n-2, 1)
	at = max(at, -at) % period
	return min(at, period-at)
}

func (f *filter) start(y int) int {
	if y = mirror(y, f.src.Height); y >= f.slots {
		y = int(uint32(y) % uint32(f.slots))
	}
	return y * f.pitch
}

// input is row y of the source, which must be near the latest result.
func (f *filter) input(y int) []float32 { return f.rows[f.start(y):][:f.pitch] }

// row writes row y of the result to dst. Rows must be asked for in rising order.
func (f *filter) row(dst []float32, y int) {
	for ; f.ready < min(y+len(f.down), f.src.Height); f.ready++ {
		simd.Widen(f.input(f.ready), rowOf(f.src, f.ready))
	}
	for i := range f.down {
		f.down[i].A, f.down[i].B = f.start(y-i), f.start(y+i)
	}
	margin, channels, width := f.across[0].A, f.src.Channels, f.src.Width
	middle := f.padded[margin:][:f.pitch]
	simd.Convolve(middle, f.rows, f.down)
	for i := 1; i < len(f.across); i++ {
		left := mirror(i, width)
		for c := range channels {
			f.padded[margin-i*channels+c] = middle[left*channels+c]
			f.padded[margin+(width-1+i)*channels+c] = middle[(width-1-left)*channels+c]
		}
	}
	simd.Convolve(dst, f.padded, f.across)
}

// Sharpness moves all but the outermost pixels away from a smoothed image, or towards it for a factor below 1.
func (e *Editor) Sharpness(factor float64) error {
	if form := e.Draft.Form(); min(form.Width, form.Height) <= 2 {
		return nil
	}
	return e.redraw(func(dst, src picture.Image) {
		box := []float32{1, 1}
		f := openFilter(src, box, box)
		defer f.close()
		copy(rowOf(dst, 0), rowOf(src, 0))
		copy(rowOf(dst, src.Height-1), rowOf(src, src.Height-1))
		for y, size := 1, src.Size(); y < src.Height-1; y++ {
			f.row(f.out, y)
			if e.Pillow {
				simd.Soften(f.out, f.input(y), 1, levelsOf(src.DType))
				simd.Blend(f.out, f.out, f.input(y), float32(factor))
			} else {
				simd.Soften(f.out, f.input(y), float32(1-factor), levelsOf(src.DType))
			}
			to, from := rowOf(dst, y), rowOf(src, y)
			fromFloats(to, f.out, src.DType)
			copy(to, from[:size])
			copy(to[len(to)-size:], from[len(to)-size:])
		}
	})
}
