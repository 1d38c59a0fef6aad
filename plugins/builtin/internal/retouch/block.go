package retouch

import (
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/simd"
)

// blockPixels keeps a block in the first-level cache. Sums are taken by block, so changing it changes
// the last bits of results.
const blockPixels = 1280

// block is a run of grey or RGB pixels, as one plane of floats per channel.
type block struct {
	planes [][]float32
	levels simd.Levels
	spare  []float32

	slots  [3][]float32
	memory []float32
}

var blocks = sync.Pool{New: func() any { return &block{memory: make([]float32, 4*blockPixels)} }}

// adjustment changes a block's pixels in place, or only looks at them.
type adjustment func(b *block)

func levelsOf(dtype record.DType) simd.Levels {
	if dtype == record.Uint8 {
		return simd.Levels{Top: 255, Whole: true}
	}
	return simd.Levels{Top: 1}
}

func floats(data []byte) []float32 { return record.Elements[float32](record.Value{Data: data}) }

// toFloats and fromFloats move elements between an image's bytes and the floats that work is done on.
func toFloats(dst []float32, src []byte, dtype record.DType) {
	if dtype == record.Uint8 {
		simd.Widen(dst, src)
	} else {
		copy(dst, floats(src))
	}
}

func fromFloats(dst []byte, src []float32, dtype record.DType) {
	if dtype == record.Uint8 {
		simd.Narrow(dst, src)
	} else {
		copy(floats(dst), src)
	}
}

// adjust runs the pixels of src through the adjustments into dst, which may be src, or nil if the
// result is not wanted.
func adjust(dst, src []byte, f picture.Format, adjustments []adjustment) {
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	b.levels = levelsOf(f.DType)
	for pixels := range slices.Chunk(src, blockPixels*f.Size()) {
		b.load(pixels, f)
		for _, a := range adjustments {
			a(b)
		}
		if dst != nil {
			b.store(dst[:len(pixels)], f.DType)
			dst = dst[len(pixels):]
		}
	}
}

func (b *block) load(src []byte, f picture.Format) {
	n := len(src) / f.Size()
	b.planes, b.spare = b.slots[:f.Channels], b.memory[3*blockPixels:][:n]
	for c := range b.planes {
		b.planes[c] = b.memory[c*blockPixels:][:n]
	}
	switch p := b.planes; {
	case len(p) == 1:
		toFloats(p[0], src, f.DType)
	case f.DType == record.Uint8:
		simd.SplitBytes(p[0], p[1], p[2], src)
	default:
		simd.Split(p[0], p[1], p[2], floats(src))
	}
}

func (b *block) store(dst []byte, dtype record.DType) {
	switch p := b.planes; {
	case len(p) == 1:
		fromFloats(dst, p[0], dtype)
	case dtype == record.Uint8:
		simd.JoinBytes(dst, p[0], p[1], p[2])
	default:
		simd.Join(floats(dst), p[0], p[1], p[2])
	}
}
