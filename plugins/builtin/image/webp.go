package image

import (
	"image"

	"github.com/zeebo/xxh3"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// soundFile is a WebP's whole seek index, which says only that the file has been decoded to its end.
var soundFile = []byte{1}

// webpFile is a file of which libwebp can decode a part.
//
// Damage shows only in the row that has it, and a crop must not decide whether a file fails. So the rows
// below a crop are left out only once the file is known to be sound.
type webpFile struct {
	wholeFile
	indexes op.SeekIndexes
}

func (w webpFile) Decode(r picture.Rect, alloc func(n int) []byte) (pixel.View, error) {
	// Chroma is interpolated between neighbours, and starts at an even pixel.
	const margin = 2
	whole := image.Rect(0, 0, w.width, w.height)
	part := image.Rect((r.X-margin)&^1, (r.Y-margin)&^1, r.X+r.Width+margin, r.Y+r.Height+margin).Intersect(whole)
	var key [16]byte
	unknown := part.Max.Y < w.height
	if unknown && w.indexes != nil {
		key = xxh3.Hash128(w.data).Bytes()
		unknown = w.indexes.Get(key) == nil
	}
	if unknown {
		part.Max.Y = w.height
	}
	w.options.Part, w.width, w.height = part, part.Dx(), part.Dy()
	r.X, r.Y = r.X-part.Min.X, r.Y-part.Min.Y
	v, err := w.wholeFile.Decode(r, alloc)
	if err == nil && unknown && w.indexes != nil {
		w.indexes.Put(key, soundFile)
	}
	return v, err
}
