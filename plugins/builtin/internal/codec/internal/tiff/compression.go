package tiff

import (
	"bytes"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"golang.org/x/image/ccitt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec/internal/lzw"
)

// The compression schemes.
const (
	none       = 1
	group3     = 3
	group4     = 4
	lempelZiv  = 5
	jpeg       = 7
	deflate    = 8
	packBits   = 32773
	oldDeflate = 32946
	lzma       = 34925
	zstandard  = 50000
)

// largestWindow is that of the highest usual levels of LZMA and Zstandard.
const largestWindow = 128 << 20

// JPEGDecoder decodes the first rows of a JPEG that must have the given width and channels, and at most the given height.
// With toRGB it takes the channels for YCbCr and converts them. Otherwise it gives them as stored, whatever the markers say.
type JPEGDecoder func(dst, data []byte, width, height, channels int, toRGB bool) error

// decompressor holds what one block leaves to the next, and one file to the next.
type decompressor struct {
	file       *File
	decodeJPEG JPEGDecoder
	reversed   bool // The lowest bit of a stored byte comes first.
	tables     []byte

	packed, unpacked []byte
	source           bytes.Reader
	inflater         io.ReadCloser
	zstandard        *zstd.Decoder
	lzma             *xz.Reader
	lzw              lzw.Table
}

var decompressors = sync.Pool{New: func() any { return new(decompressor) }}

func newDecompressor(f *File, decodeJPEG JPEGDecoder) *decompressor {
	d := decompressors.Get().(*decompressor)
	d.file, d.decodeJPEG = f, decodeJPEG
	d.reversed = f.directory.Find(fillOrderTag).or(1) == 2 && f.compression != jpeg
	d.tables = bytes.TrimSuffix(f.directory.Find(jpegTablesTag).Values, []byte("\xff\xd9"))
	return d
}

func (d *decompressor) release() {
	const largestKept = 4 << 20 // No budget counts it between images.
	d.file, d.tables, d.zstandard, d.lzma = nil, nil, nil, nil
	d.source.Reset(nil)
	if cap(d.packed)+cap(d.unpacked) <= largestKept {
		decompressors.Put(d)
	}
}

// block returns at least the given rows of block i. They may be the file's own bytes if it has no compression.
func (d *decompressor) block(i, rows int) ([]byte, error) {
	f := d.file
	data, needed := f.directory.data, rows*f.blockStride()
	offset, size := f.offsets.at(i), needed
	if f.compression != none {
		size = f.sizes.at(i)
	}
	if offset+size > len(data) {
		return nil, io.ErrUnexpectedEOF
	}
	if offset == 0 || size == 0 {
		return nil, errors.New("a strip or tile is missing")
	}
	src := data[offset:][:size]
	if d.reversed {
		d.packed = append(d.packed[:0], src...)
		src = d.packed
		for at, b := range src {
			src[at] = bits.Reverse8(b)
		}
	}
	if f.compression == none {
		return src, nil
	}
	whole := f.blockHeight * f.blockStride()
	d.unpacked = slices.Grow(d.unpacked[:0], whole+lzw.Margin)[:whole]
	dst := d.unpacked[:needed]
	switch f.compression {
	case lempelZiv:
		return d.lzw.Decode(d.unpacked[:needed+lzw.Margin], src, lzw.Dialect{LiteralBits: 8})
	case packBits:
		return dst, unpackRuns(dst, src)
	case jpeg:
		if len(d.tables) > 0 {
			d.packed = append(append(d.packed[:0], d.tables...), bytes.TrimPrefix(src, []byte("\xff\xd8"))...)
			src = d.packed
		}
		return dst, d.decodeJPEG(dst, src, f.blockWidth, f.blockHeight, f.samples/f.planes, f.jpegConverts())
	}
	return dst, d.readStream(src, rows)
}

func (f *File) jpegConverts() bool {
	return f.compression == jpeg && f.photometric == yCbCr && f.planes == 1
}

// readStream goes on to the end of the block, where a checksum may be.
func (d *decompressor) readStream(src []byte, rows int) error {
	d.source.Reset(src)
	stream, err := d.openStream(rows)
	for n := 0; err == nil; {
		var more int
		more, err = stream.Read(d.unpacked[n : len(d.unpacked)+1])
		n += more
		enough := n >= rows*d.file.blockStride()
		if n > len(d.unpacked) || enough && err == io.EOF {
			return nil
		}
	}
	return err
}

func (d *decompressor) openStream(rows int) (_ io.Reader, err error) {
	f := d.file
	switch f.compression {
	case group3, group4:
		kind := ccitt.Group3
		if f.compression == group4 {
			kind = ccitt.Group4
		}
		if f.tiled {
			rows = f.blockHeight
		}
		return ccitt.NewReader(&d.source, ccitt.MSB, kind, f.blockWidth, rows, &ccitt.Options{Invert: true}), nil
	case lzma:
		if d.lzma != nil {
			return d.lzma, d.lzma.Reset(&d.source)
		}
		d.lzma, err = xz.NewReader(&d.source, largestWindow)
		return d.lzma, err
	case zstandard:
		if d.zstandard != nil {
			return d.zstandard, d.zstandard.Reset(&d.source)
		}
		d.zstandard, err = zstd.NewReader(&d.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
		return d.zstandard, err
	}
	if resetter, ok := d.inflater.(zlib.Resetter); ok {
		return d.inflater, resetter.Reset(&d.source, nil)
	}
	d.inflater, err = zlib.NewReader(&d.source)
	return d.inflater, err
}

// unpackRuns fills dst from PackBits.
func unpackRuns(dst, src []byte) error {
	for len(dst) > 0 {
		if len(src) < 2 {
			return io.ErrUnexpectedEOF
		}
		switch code := int(int8(src[0])); {
		case code == -128:
			src = src[1:]
		case code >= 0:
			n := copy(dst, src[1:min(2+code, len(src))])
			dst, src = dst[n:], src[1+n:]
		default:
			run := dst[:min(1-code, len(dst))]
			for i := range run {
				run[i] = src[1]
			}
			dst, src = dst[len(run):], src[2:]
		}
	}
	return nil
}
