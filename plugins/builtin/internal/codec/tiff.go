package codec

import (
	"errors"
	"image"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec/internal/tiff"
)

func tiffSize(data []byte) (width, height int, err error) {
	f, err := tiff.Open(data)
	if err != nil {
		return 0, 0, err
	}
	return f.Width, f.Height, nil
}

func tiffPixels(dst, data []byte, channels int, o Options) error {
	f, err := tiff.Open(data)
	if err != nil {
		return err
	}
	return f.Pixels(dst, channels, tiff.Options{JPEG: o.JPEG, Range: o.ValueRange})
}

func decodeTIFF(data []byte, o Options) (image.Image, error) {
	f, err := tiff.Open(data)
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, f.Width, f.Height)
	if f.HasIDs() {
		narrow, wide, err := f.IDs(tiff.Options{JPEG: o.JPEG})
		if f.Wide() {
			return &wideImage{bounds, wide}, err
		}
		return &image.Gray{Pix: narrow, Stride: f.Width, Rect: bounds}, err
	}
	if f.Wide() {
		return nil, errors.New("it has several channels of more than 8 bits, so it holds no ids")
	}
	m := image.NewNRGBA(bounds)
	return m, tiffPixels(m.Pix, data, 4, o)
}

func tiffOverhead(data []byte, channels int) int {
	f, err := tiff.Open(data)
	if err != nil {
		return 0
	}
	return f.Overhead(channels)
}
