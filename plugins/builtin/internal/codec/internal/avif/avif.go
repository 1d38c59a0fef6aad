// Package avif decodes the primary image of an AVIF file. It reads the container, and has package media decode the AV1
// in a helper process. The standard fixes every bit of those planes, so the pixels do not depend on which FFmpeg that has.
package avif

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// The start of a full box of version 0, with no flags.
const plainBox = "\x00\x00\x00\x00"

// File is an AVIF whose header has been read.
type File struct {
	Width, Height int

	size          int // of the file
	meta          *meta
	colour, alpha *item // The second may be nil.
}

// Open reads the header. It needs no FFmpeg.
func Open(data []byte) (*File, error) {
	m, err := readMeta(data)
	if err != nil {
		return nil, err
	}
	f := &File{size: len(data), meta: m, colour: m.primary}
	f.alpha = m.referrer("auxl", m.primary, func(it *item) bool {
		return it.property("auxC", plainBox+"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha") != nil
	})
	f.Width, f.Height, err = f.colour.dimensions()
	return f, err
}

func (it *item) dimensions() (width, height int, err error) {
	if r := it.property("ispe", plainBox); r != nil {
		width, height = int(r.number(4)), int(r.number(4))
	}
	if min(width, height) < 1 || max(width, height) > math.MaxInt32 {
		return 0, 0, errors.New("its header gives no size")
	}
	return width, height, nil
}

// Orientation is the file's own turn and mirroring, by Exif's numbers.
func (f *File) Orientation() int {
	quarters := 0 // anticlockwise
	if r := f.colour.property("irot", ""); r != nil {
		quarters = int(r.number(1) & 3)
	}
	if r := f.colour.property("imir", ""); r != nil {
		return [2][4]int{{4, 5, 2, 7}, {2, 7, 4, 5}}[r.number(1)&1][quarters]
	}
	return [4]int{1, 8, 3, 6}[quarters]
}

// Metadata returns the Exif data and the XMP, or nil for what is missing or damaged.
func (f *File) Metadata() (exif, xmp []byte) {
	find := func(kind string) (data []byte) {
		if it := f.meta.referrer("cdsc", f.colour, func(it *item) bool { return it.kind == kind }); it != nil {
			data, _ = it.data()
		}
		return data
	}
	r := reader{rest: find("Exif")}
	r.bytes(r.number(4))
	return r.rest, find("mime")
}

// Overhead is about the memory that Pixels takes beside its result: the planes here, in the helper, and between the two.
func (f *File) Overhead() int {
	const twelveBitsOr10 = 0x40
	perPixel := 3
	first := f.colour
	if tiles := first.references["dimg"]; len(tiles) > 0 {
		first = tiles[0]
	}
	if r := first.property("av1C", ""); r == nil || r.number(3)&twelveBitsOr10 != 0 {
		perPixel = 6
	}
	return 3 * perPixel * f.Width * f.Height
}

// grid is an image as rows of coded pictures of one size. Most images are a single one.
type grid struct {
	tiles                          [][]byte
	columns, tileWidth, tileHeight int
}

var errTwoSizes = errors.New("its headers give two sizes")

func (f *File) gridOf(it *item) (g grid, err error) {
	tiles, rows := []*item{it}, 1
	g.columns = 1
	if it.kind == "grid" {
		data, err := it.data()
		if err != nil {
			return g, err
		}
		r := reader{rest: data}
		wide := r.number(2)&1 != 0
		tiles, rows, g.columns = it.references["dimg"], int(r.number(1))+1, int(r.number(1))+1
		if r.id(wide) != f.Width || r.id(wide) != f.Height || len(tiles) != rows*g.columns {
			return g, errTwoSizes
		}
	}
	joined := 0
	for _, tile := range tiles {
		if len(tile.extents) > 1 {
			joined += tile.size
		}
		if joined > f.size { // Tiles that share their pieces would each get a copy.
			return g, errors.New("its tiles overlap")
		}
		if tile.kind != "av01" {
			return g, fmt.Errorf("it holds an image of the type %q", tile.kind)
		}
		data, err := tile.data()
		if err != nil || len(data) == 0 {
			return g, cmp.Or(err, errors.New("its image has no data"))
		}
		g.tiles = append(g.tiles, data)
	}
	if g.tileWidth, g.tileHeight, err = tiles[0].dimensions(); err != nil {
		if it != f.alpha { // Early writers gave alpha no size of its own.
			return g, err
		}
		g.tileWidth, g.tileHeight = f.Width, f.Height
	}
	if (f.Width-1)/g.tileWidth+1 != g.columns || (f.Height-1)/g.tileHeight+1 != rows {
		return g, errTwoSizes
	}
	return g, nil
}
