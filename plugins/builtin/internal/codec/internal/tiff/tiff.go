// Package tiff decodes the first image of a TIFF or BigTIFF file.
//
// libtiff would not serve: Debian's cannot be linked in without JBIG-KIT, which is under the GPL, and a build
// without cgo must read these files too.
package tiff

import (
	"errors"
	"fmt"
	"io"
	"math"
)

// The tags that are read here.
const (
	widthTag        = 256
	heightTag       = 257
	depthTag        = 258
	compressionTag  = 259
	photometricTag  = 262
	fillOrderTag    = 266
	stripOffsetsTag = 273
	samplesTag      = 277
	stripRowsTag    = 278
	stripSizesTag   = 279
	planarTag       = 284
	faxOptionsTag   = 292
	predictorTag    = 317
	paletteTag      = 320
	tileWidthTag    = 322
	tileHeightTag   = 323
	tileOffsetsTag  = 324
	tileSizesTag    = 325
	extraSamplesTag = 338
	sampleFormatTag = 339
	jpegTablesTag   = 347
	lumaSharesTag   = 529
	subsamplingTag  = 530
	referenceTag    = 532
)

// The photometric interpretations.
const (
	whiteIsZero = 0
	blackIsZero = 1
	rgb         = 2
	paletted    = 3
	cmyk        = 5
	yCbCr       = 6
)

// colourSamples has the number of samples that make a colour.
var colourSamples = map[int]int{whiteIsZero: 1, blackIsZero: 1, paletted: 1, rgb: 3, yCbCr: 3, cmyk: 4}

// The sample formats.
const (
	unsigned = 1
	signed   = 2
	float    = 3
)

// The meanings of the sample that follows a colour.
const (
	noAlpha       = 0
	premultiplied = 1
	straightAlpha = 2
)

// The predictors.
const (
	horizontalPredictor = 2
	floatPredictor      = 3
)

// File is a TIFF whose directory has been read and checked.
type File struct {
	Width, Height int

	directory                  Directory
	photometric, format, alpha int
	samples, depth             int // in a pixel; the bits of each
	compression, predictor     int

	// A block is a strip or a tile, of all samples or of one plane.
	blockWidth, blockHeight, planes int
	offsets, sizes                  Entry
	tiled                           bool
}

// Open reads the directory. It allocates nothing for the pixels.
func Open(data []byte) (*File, error) {
	d, err := ReadDirectory(data)
	if err != nil {
		return nil, err
	}
	for _, tag := range []uint16{depthTag, sampleFormatTag, extraSamplesTag, paletteTag, jpegTablesTag} {
		if d.Find(tag).lost {
			return nil, io.ErrUnexpectedEOF
		}
	}
	f := &File{Width: d.Find(widthTag).or(0), Height: d.Find(heightTag).or(0), directory: d}
	if min(f.Width, f.Height) < 1 || max(f.Width, f.Height) > math.MaxInt32 || f.Width*f.Height > 1<<48 {
		return nil, fmt.Errorf("its size is %d x %d", f.Width, f.Height)
	}
	for _, read := range []func() error{f.readSamples, f.readColour, f.readCompression, f.readBlocks} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *File) readSamples() error {
	depths, formats := f.directory.Find(depthTag), f.directory.Find(sampleFormatTag)
	f.depth, f.format = depths.or(1), formats.or(unsigned)
	f.samples = f.directory.Find(samplesTag).or(max(depths.count(), 1))
	for _, e := range []Entry{depths, formats} {
		for i := range min(e.count(), f.samples) {
			if e.at(i) != e.at(0) {
				return errors.New("its channels are of different types")
			}
		}
	}
	whole := f.depth == 8 || f.depth == 16 || f.depth == 32
	switch {
	case f.format == unsigned && (whole || f.depth == 1 || f.depth == 2 || f.depth == 4 || f.depth == 12):
	case f.format == signed && whole:
	case f.format == float && (f.depth == 16 || f.depth == 32 || f.depth == 64):
	default:
		return fmt.Errorf("it has samples of %d bits in the format %d", f.depth, f.format)
	}
	return nil
}

func (f *File) readColour() error {
	f.photometric = f.directory.Find(photometricTag).or(whiteIsZero)
	colours, known := colourSamples[f.photometric]
	if !known {
		name := map[int]string{8: "Lab", 9: "Lab", 10: "Lab", 32803: "a camera's mosaic", 34892: "a camera's raw values"}
		if name[f.photometric] == "" {
			return fmt.Errorf("it has the photometric interpretation %d", f.photometric)
		}
		return fmt.Errorf("its colours are %s", name[f.photometric])
	}
	if f.photometric == yCbCr && f.samples == 1 {
		f.photometric, colours = blackIsZero, 1
	}
	// As in Pillow. More are the bands of a scientific image, of which the first alone would be a wrong picture.
	if f.samples < colours || f.samples > min(2*colours, 6) {
		return fmt.Errorf("it has %d channels, of which %d would make its colours", f.samples, colours)
	}
	if f.samples > colours && f.photometric != cmyk {
		f.alpha = min(f.directory.Find(extraSamplesTag).or(straightAlpha), straightAlpha)
	}
	if f.photometric == paletted && (f.depth > 16 || f.format != unsigned || f.directory.Find(paletteTag).count() < 3) {
		return errors.New("it has no palette that fits its samples")
	}
	return nil
}

func (f *File) readCompression() error {
	f.compression = max(f.directory.Find(compressionTag).or(none), none)
	switch f.compression {
	case lempelZiv, deflate, oldDeflate, lzma, zstandard:
		f.predictor = f.directory.Find(predictorTag).or(1)
	case none, packBits:
	case jpeg:
		if f.depth != 8 {
			return fmt.Errorf("it holds JPEGs of %d bits", f.depth)
		}
	case group3, group4:
		if f.depth*f.samples != 1 || f.compression == group3 && f.directory.Find(faxOptionsTag).or(0)&1 != 0 {
			return errors.New("it is a fax with several bits to a pixel, or in the two-dimensional form of Group 3")
		}
	default:
		name := map[int]string{2: "CCITT run lengths", 6: "the old form of JPEG", 34712: "JPEG 2000", 34887: "LERC", 50001: "WebP"}
		if name[f.compression] == "" {
			return fmt.Errorf("it has the compression %d", f.compression)
		}
		return fmt.Errorf("it is compressed with %s", name[f.compression])
	}
	if f.predictor > floatPredictor || f.predictor >= horizontalPredictor && f.depth%8 != 0 {
		return fmt.Errorf("it has the predictor %d for samples of %d bits", f.predictor, f.depth)
	}
	if f.photometric == yCbCr && !f.plainYCbCr() {
		return errors.New("its YCbCr is subsampled without JPEG, or is not JPEG's kind")
	}
	return nil
}

// plainYCbCr reports whether the samples come out of the decompressor as RGB, or as a full set of JPEG's YCbCr.
func (f *File) plainYCbCr() bool {
	if f.compression == jpeg && f.directory.Find(planarTag).or(1) == 1 {
		return f.samples == 3
	}
	subsampling, reference, shares := f.directory.Find(subsamplingTag), f.directory.Find(referenceTag), f.directory.Find(lumaSharesTag)
	if shares.kind == rationalType {
		red := float64(f.directory.unsigned(shares.Values[:4])) / float64(f.directory.unsigned(shares.Values[4:8]))
		if math.Abs(red-0.299) > 0.001 {
			return false
		}
	}
	return f.depth == 8 && subsampling.count() == 2 && subsampling.at(0) == 1 && subsampling.at(1) == 1 && reference.or(0) == 0
}

func (f *File) readBlocks() error {
	d := f.directory
	f.planes = 1
	if d.Find(planarTag).or(1) == 2 {
		f.planes = f.samples
	}
	f.blockWidth, f.blockHeight = d.Find(tileWidthTag).or(0), d.Find(tileHeightTag).or(0)
	f.offsets, f.sizes = d.Find(tileOffsetsTag), d.Find(tileSizesTag)
	if f.tiled = f.blockWidth != 0; !f.tiled {
		f.blockWidth, f.blockHeight = f.Width, min(d.Find(stripRowsTag).or(0), f.Height)
		if f.blockHeight == 0 {
			f.blockHeight = f.Height
		}
		f.offsets, f.sizes = d.Find(stripOffsetsTag), d.Find(stripSizesTag)
	}
	// Tiles may reach past the image, but not so far that they take much more memory or time than its size says.
	const longestFree, rounding = 2048, 16
	if f.blockHeight < 1 || f.blockWidth > max(longestFree, f.Width+rounding) || f.blockHeight > max(longestFree, f.Height+rounding) ||
		f.across()*f.blockWidth*f.down()*f.blockHeight > 4*f.Width*f.Height+16*longestFree*longestFree {
		return fmt.Errorf("its tiles of %d x %d are far larger than the image", f.blockWidth, f.blockHeight)
	}
	return nil
}

func (f *File) across() int { return (f.Width + f.blockWidth - 1) / f.blockWidth }
func (f *File) down() int   { return (f.Height + f.blockHeight - 1) / f.blockHeight }

// sampleSize is the bytes of a sample once it is unpacked.
func (f *File) sampleSize() int { return (f.depth + 7) / 8 }

// blockStride is the bytes of a block's row.
func (f *File) blockStride() int { return (f.blockWidth*f.samples/f.planes*f.depth + 7) / 8 }

// Overhead is about the memory that Pixels takes beside its result. With no channels it is that of IDs.
func (f *File) Overhead(channels int) int {
	bytes := f.blockStride()*f.blockHeight + 16*max(f.blockWidth, f.Width)
	if f.compression == jpeg {
		bytes *= 4 // A progressive one keeps its coefficients.
	}
	if !f.holdsPixels(channels) {
		bytes += f.Width * f.Height * f.samples * f.sampleSize()
	}
	return bytes
}
