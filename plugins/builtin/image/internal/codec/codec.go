// Package codec decodes PNG, WebP, BMP, GIF, TIFF and Netpbm files, whole, to the pixels that Pillow gives.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"strings"

	"golang.org/x/image/tiff"
)

// Format is one kind of image file.
type Format struct {
	Name   string
	size   func(data []byte) (width, height int, err error)
	decode func(data []byte) (image.Image, error)
	// Exif returns the file's Exif data, a TIFF structure, or nil.
	Exif func(data []byte) []byte
}

var (
	pngFormat  = Format{"PNG", sizeFrom(png.DecodeConfig), decodePNG, pngExif}
	webpFormat = Format{"WebP", webpSize, decodeWebP, func(data []byte) []byte { return webpChunk(data[webpHeader:], "EXIF") }}
	bmpFormat  = Format{"BMP", bmpSize, decodeBMP, noExif}
	gifFormat  = Format{"GIF", gifSize, decodeGIF, noExif}
	pnmFormat  = Format{"Netpbm image", netpbmSize, decodeNetpbm, noExif}
	tiffFormat = Format{"TIFF", sizeFrom(tiff.DecodeConfig), decodeTIFF, func(data []byte) []byte { return data }}
)

// Detect tells a file's format from its first bytes.
func Detect(data []byte) (*Format, error) {
	at := func(offset int, magic string) bool {
		return len(data) >= offset && bytes.HasPrefix(data[offset:], []byte(magic))
	}
	switch {
	case at(0, "\x89PNG\r\n\x1a\n"):
		return &pngFormat, nil
	case at(0, "RIFF") && at(8, "WEBP"):
		return &webpFormat, nil
	case at(0, "BM"):
		return &bmpFormat, nil
	case at(0, "GIF87a"), at(0, "GIF89a"):
		return &gifFormat, nil
	case at(0, "II*\x00"), at(0, "MM\x00*"):
		return &tiffFormat, nil
	case isNetpbm(data):
		return &pnmFormat, nil
	case len(data) == 0:
		return nil, errors.New("the file is empty; restore it or remove it")
	case at(0, "II+\x00"), at(0, "MM\x00+"):
		return nil, errors.New("the file is a BigTIFF, which cannot be decoded; convert it to PNG")
	case at(4, "ftyp"):
		return nil, errors.New("the file is AVIF, HEIF or a video, which cannot be decoded; convert it to JPEG or PNG")
	}
	return nil, fmt.Errorf("the file is not a JPEG, PNG, WebP, BMP, GIF, TIFF or Netpbm image: it starts with %q", data[:min(len(data), 16)])
}

// Size reads the image's size from its header.
func (f *Format) Size(data []byte) (width, height int, err error) {
	width, height, err = f.size(data)
	if err == nil && (width < 1 || height < 1) {
		err = errors.New("it has no pixels")
	}
	return width, height, f.explain(err)
}

// Decode returns the first image in the file. It has the size that Size gives, which the caller
// checks first.
func (f *Format) Decode(data []byte) (image.Image, error) {
	width, height, err := f.Size(data)
	if err != nil {
		return nil, err
	}
	m, err := f.decode(data)
	if err == nil && m.Bounds() != image.Rect(0, 0, width, height) {
		err = errTwoSizes
	}
	return m, f.explain(err)
}

var errTwoSizes = errors.New("its headers give two sizes")

func (f *Format) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || strings.Contains(err.Error(), io.ErrUnexpectedEOF.Error()): // Some decoders do not wrap it.
		return fmt.Errorf("the %s is cut short; restore the file or remove it", f.Name)
	}
	return fmt.Errorf("the %s cannot be decoded: %w; restore it, or convert it to PNG or JPEG", f.Name, err)
}

func sizeFrom(config func(io.Reader) (image.Config, error)) func([]byte) (int, int, error) {
	return func(data []byte) (int, int, error) {
		c, err := config(bytes.NewReader(data))
		return c.Width, c.Height, err
	}
}

func noExif([]byte) []byte { return nil }
