package avif

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
)

// Options are what decoding needs from the caller.
type Options struct {
	Context   context.Context
	Memory    op.Budget
	MaxPixels int
}

// planePadding is the capacity past a media.Frame's planes.
const planePadding = 64

// decodePlanes returns an image's planes as Y, U and V, in the memory of buffer.
func (f *File) decodePlanes(it *item, buffer *[]byte, o Options) (whole media.Frame, err error) {
	g, err := f.gridOf(it)
	if err != nil {
		return whole, err
	}
	if limit := min(o.MaxPixels, media.MaxPixels); g.tileWidth*g.tileHeight > limit {
		return whole, fmt.Errorf("it has %d x %d pixels in one piece, and the limit is %d", g.tileWidth, g.tileHeight, limit)
	}
	// A limit that is the same for most files lets them share a decoder.
	const usual = 1 << 22
	limit := min(max(g.tileWidth*g.tileHeight, usual), o.MaxPixels)
	err = media.DecodeStills(o.Context, o.Memory, g.tiles, limit, func(i int, tile *media.Frame) error {
		if tile.Width != g.tileWidth || tile.Height != g.tileHeight {
			return errTwoSizes
		}
		if i == 0 {
			whole = newFrame(*tile, f.Width, f.Height, buffer)
		}
		return paste(&whole, tile, i%g.columns*g.tileWidth, i/g.columns*g.tileHeight)
	})
	if whole.Matrix == media.RGB {
		whole.Planes = [3][]byte{whole.Planes[1], whole.Planes[2], whole.Planes[0]}
	}
	return whole, err
}

// planeSize returns the bytes of a row of a plane, and its rows.
func planeSize(f *media.Frame, plane, width, height int) (int, int) {
	if plane > 0 {
		width, height = -(-width >> f.ShiftX), -(-height >> f.ShiftY)
	}
	return width * ((f.Depth + 7) / 8), height
}

// newFrame makes one with the form of f and another size.
func newFrame(f media.Frame, width, height int, buffer *[]byte) media.Frame {
	f.Width, f.Height = width, height
	var ends [4]int
	for plane := range f.Planes {
		stride, rows := planeSize(&f, plane, width, height)
		if f.Planes[plane] == nil {
			rows = 0
		}
		f.Strides[plane], ends[plane+1] = stride, ends[plane]+stride*rows
	}
	*buffer = slices.Grow((*buffer)[:0], ends[3]+planePadding)
	for plane := range f.Planes {
		f.Planes[plane] = (*buffer)[ends[plane]:ends[plane+1]]
	}
	return f
}

func paste(whole, tile *media.Frame, left, top int) error {
	if tile.Depth != whole.Depth || tile.ShiftX != whole.ShiftX || tile.ShiftY != whole.ShiftY || tile.Matrix != whole.Matrix ||
		(len(tile.Planes[1]) == 0) != (len(whole.Planes[1]) == 0) || left&tile.ShiftX != 0 || top&tile.ShiftY != 0 {
		return errors.New("its tiles do not fit together")
	}
	for plane, src := range tile.Planes {
		x, y := planeSize(whole, plane, left, top)
		stride, dst := whole.Strides[plane], whole.Planes[plane]
		for ; len(src) > 0 && y*stride < len(dst); y++ {
			copy(dst[y*stride+x:(y+1)*stride], src[:tile.Strides[plane]])
			src = src[tile.Strides[plane]:]
		}
	}
	return nil
}
