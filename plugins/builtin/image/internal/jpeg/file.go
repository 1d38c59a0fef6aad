// Package jpeg decodes any rectangle of a JPEG, to the same pixels as a decode of the whole.
package jpeg

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

const endOfImage = 0xd9

// IndexFormat names the form of seek indexes. Raise it with any change to that.
const IndexFormat = "jpeg 1"

// File is a JPEG whose header has been read.
type File struct {
	codec.JPEGHeader
	// Indexes, if set, is where Decode looks for the file's seek index, or leaves one. The pixels are the same either way.
	Indexes op.SeekIndexes
	data    []byte
	// channels, if it is not 0, overrules the markers: so many are given as they are stored, unless fromYCC converts them.
	channels int
	fromYCC  bool
	halvings int // of the width and height that Decode works in
}

// Open reads the header.
func Open(data []byte) (File, error) {
	header, err := codec.ReadJPEGHeader(data)
	return File{JPEGHeader: header, data: data}, err
}

// Reduce makes Decode work on an image of 1/2, 1/4 or 1/8 of the size, rounded up, which comes straight from the
// coefficients. It needs a build that is Fast.
func (f *File) Reduce(halvings int) { f.halvings = halvings }

// Samples decodes a strip or a tile of a TIFF, whose tags say what the channels are. It fills dst with the first rows.
func Samples(dst, data []byte, width, height, channels int, fromYCC bool) error {
	f, err := Open(data)
	if err != nil {
		return err
	}
	rows := len(dst) / (width * channels)
	const rounding = 16 // Some writers fill the last blocks.
	if f.Width != width || f.Height < rows || f.Height > height+rounding {
		return fmt.Errorf("it holds a JPEG of %d x %d where one of %d x %d belongs", f.Width, f.Height, width, height)
	}
	f.channels, f.fromYCC = channels, fromYCC
	v, err := f.Decode(pixel.Rect{Width: width, Height: rows}, func(n int) []byte {
		if n == len(dst) {
			return dst
		}
		return make([]byte, n)
	})
	if err != nil || &v.Data[0] == &dst[0] {
		return err
	}
	for y := range rows {
		copy(dst[y*width*channels:][:width*channels], v.Data[y*v.Stride:])
	}
	return nil
}
