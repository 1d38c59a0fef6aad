// Package codec decodes PNG, WebP, AVIF, BMP, GIF, TIFF and Netpbm files to the pixels that Pillow gives.
// It reads the headers of those and of JPEGs.
package codec

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec/internal/tiff"
)

// Revision is part of cache keys. Raise it with any change to the pixels that a file gives.
const Revision = "image formats 1"

// Format is one kind of image file.
type Format struct {
	Name     string
	size     func(data []byte) (width, height int, err error)
	decode   func(data []byte, o Options) (image.Image, error)
	metadata func(data []byte) metadata
	// direct may stand in for decode on the common forms. It reports false for any other file, or a damaged one.
	direct func(dst, data []byte, channels int) bool
	// A format that has these two writes all its pixels with no image.Image in between, and may lack decode.
	// Given no channels, overhead is decode's.
	pixels   func(dst, data []byte, channels int, o Options) error
	overhead func(data []byte, channels int) int
}

// Options are what some formats need from the caller.
type Options struct {
	Context   context.Context
	Memory    op.Budget
	MaxPixels int
	// ValueRange is the values of black and white in a file whose numbers have no scale of their own. It may be empty.
	ValueRange []float64
	// JPEG decodes the JPEGs in a TIFF.
	JPEG tiff.JPEGDecoder
	// Part, for a file that HasParts, is all that Pixels decodes, if it is not empty. It starts at even coordinates. Its
	// outermost pixels may differ from the whole image's, and damage below it is not found.
	Part image.Rectangle
}

var (
	pngFormat  = Format{Name: "PNG", size: sizeFrom(png.DecodeConfig), decode: plain(decodePNG), direct: directPNG, metadata: pngMetadata}
	webpFormat = Format{Name: "WebP", size: webpSize, pixels: webpPixels, overhead: webpOverhead, metadata: webpMetadata}
	bmpFormat  = Format{Name: "BMP", size: bmpSize, decode: plain(decodeBMP), direct: directBMP, metadata: noMetadata}
	gifFormat  = Format{Name: "GIF", size: gifSize, decode: plain(decodeGIF), metadata: noMetadata}
	pnmFormat  = Format{Name: "Netpbm image", size: netpbmSize, decode: plain(decodeNetpbm), direct: directNetpbm, metadata: noMetadata}
	tiffFormat = Format{Name: "TIFF", size: tiffSize, decode: decodeTIFF, pixels: tiffPixels, overhead: tiffOverhead, metadata: tiffMetadata}
	avifFormat = Format{Name: "AVIF", size: avifSize, pixels: avifPixels, overhead: avifOverhead, metadata: avifMetadata}
)

// plain adapts a decoder that needs no Options.
func plain(decode func([]byte) (image.Image, error)) func([]byte, Options) (image.Image, error) {
	return func(data []byte, _ Options) (image.Image, error) { return decode(data) }
}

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
	case at(0, "II*\x00"), at(0, "MM\x00*"), at(0, "II+\x00"), at(0, "MM\x00+"):
		return &tiffFormat, nil
	case isNetpbm(data):
		return &pnmFormat, nil
	case len(data) == 0:
		return nil, errors.New("the file is empty; restore it or remove it")
	case at(4, "ftyp") && brandOf(data) == "AVIF":
		return &avifFormat, nil
	case at(4, "ftyp") && brandOf(data) == "":
		return nil, errors.New("the file is a video; decode it with video.decode, or pass over it with the source's `exclude`")
	case at(4, "ftyp"):
		return nil, undecodable(brandOf(data))
	case at(0, "\xff\x0a"), at(4, "JXL "):
		return nil, undecodable("JPEG XL")
	case at(0, "\xff\x4f\xff\x51"), at(4, "jP  "):
		return nil, undecodable("JPEG 2000")
	}
	return nil, fmt.Errorf("the file is not a JPEG, PNG, WebP, AVIF, BMP, GIF, TIFF or Netpbm image: it starts with %q", data[:min(len(data), 16)])
}

func undecodable(format string) error {
	return fmt.Errorf("the file is %s, which cannot be decoded; convert it to JPEG or PNG, or pass over it with the source's `exclude`", format)
}

// brandOf names a file that starts with the brands of ISO's media format, unless it is no still image.
func brandOf(data []byte) string {
	end := min(int64(binary.BigEndian.Uint32(data)), int64(len(data)))
	name := ""
	for brand := range slices.Chunk(data[:end], 4) {
		switch string(brand) {
		case "avif", "avis":
			return "AVIF"
		case "heic", "heix", "heim", "heis", "hevc", "hevx":
			return "HEIC"
		case "mif1", "msf1":
			name = "HEIF"
		}
	}
	return name
}

// Size reads the image's size from its header.
func (f *Format) Size(data []byte) (width, height int, err error) {
	width, height, err = f.size(data)
	if err == nil && (width < 1 || height < 1) {
		err = errors.New("it has no pixels")
	}
	return width, height, f.explain(err)
}

// Decode returns the first image in the file, to take ids from. It has the size that Size gives, which the caller
// checks first.
func (f *Format) Decode(data []byte, o Options) (image.Image, error) {
	width, height, err := f.Size(data)
	if err != nil {
		return nil, err
	}
	if f.decode == nil {
		m := image.NewNRGBA(image.Rect(0, 0, width, height))
		return m, f.Pixels(m.Pix, data, 4, o)
	}
	m, err := f.decode(data, o)
	if err == nil && m.Bounds() != image.Rect(0, 0, width, height) {
		err = errTwoSizes
	}
	return m, f.explain(err)
}

var errTwoSizes = errors.New("its headers give two sizes")

func (f *Format) explain(err error) error {
	_, explained := errors.AsType[tiff.RangeError](err)
	switch {
	case err == nil || explained:
		return err
	case op.IsFatal(err) || op.IsTransient(err): // The file is not at fault.
		return fmt.Errorf("cannot decode %s: %w", f.Name, err)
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
