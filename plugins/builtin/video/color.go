package video

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// conversion is part of cache keys. Raise it with any change to the pixels that planes give.
const conversion = "colour conversion 1"

var rgb = picture.Format{DType: record.Uint8, Channels: 3}

// frame is planes as a picture.Encoded.
type frame pixel.Planes

func (f frame) Decode(r picture.Rect, alloc func(n int) []byte) (pixel.View, error) {
	p := pixel.Planes(f)
	if len(p.Data[1]) == 0 { // Grey gives the other planes no weight, so any will do.
		p.Data[1], p.Data[2], p.Strides[1], p.Strides[2] = p.Data[0], p.Data[0], p.Strides[0], p.Strides[0]
		p.ShiftX, p.ShiftY = 0, 0
	}
	out := pixel.Dense(rgb, r.Width, r.Height, alloc(r.Width*r.Height*rgb.Size()))
	p.ToRGB(out, r)
	return out, nil
}

// orientationOf returns the EXIF orientation that shows a file's frames as it asks.
func orientationOf(t *media.Table) int {
	if t.Mirrored {
		return [...]int{2, 7, 4, 5}[t.Rotation/90]
	}
	return [...]int{1, 6, 3, 8}[t.Rotation/90]
}
