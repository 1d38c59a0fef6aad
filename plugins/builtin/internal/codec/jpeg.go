package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// The markers that the header is read for.
const (
	baselineFrame    = 0xc0
	progressiveFrame = 0xc2
	lastFrame        = 0xcf
	firstRestart     = 0xd0
	endOfImage       = 0xd9
	startOfScan      = 0xda
	metadataSegment  = 0xe1
)

// ErrJPEGCutShort is the error for a JPEG that ends too soon.
var ErrJPEGCutShort = errors.New("the JPEG is cut short; restore the file or remove it")

// JPEGHeader is the Header of a JPEG.
type JPEGHeader struct {
	Header
	frame byte // the marker that names the coding process
	// values counts those that the components have for each 16 pixels, which is fewer with subsampling.
	values   int
	metadata metadata
}

// Huffman reports whether the file is sequential or progressive, with Huffman codes.
func (f *JPEGHeader) Huffman() bool { return f.frame <= progressiveFrame }

// Progressive reports whether each scan passes over the whole image, so that a decoder keeps all coefficients.
func (f *JPEGHeader) Progressive() bool { return f.frame&3 == progressiveFrame&3 }

// Values is the number of values in all components together.
func (f *JPEGHeader) Values() int { return f.Width * f.Height * f.values / 16 }

func countValues(components []byte) int {
	sum, most := 0, 1
	for i := 1; i < len(components); i += 3 {
		sampling := int(components[i]>>4) * int(components[i]&15)
		sum, most = sum+sampling, max(most, sampling)
	}
	return 16 * sum / most
}

// IsJPEG tells a JPEG by its first bytes.
func IsJPEG(data []byte) bool { return bytes.HasPrefix(data, []byte("\xff\xd8\xff")) }

// ReadJPEGHeader reads up to the first scan. Like libjpeg, it passes over stray bytes between segments.
func ReadJPEGHeader(data []byte) (JPEGHeader, error) {
	var f JPEGHeader
	for rest := data; ; {
		i := bytes.IndexByte(rest, 0xff)
		if i < 0 || len(rest) < i+4 {
			return f, ErrJPEGCutShort
		}
		marker, size := rest[i+1], max(int(binary.BigEndian.Uint16(rest[i+2:])), 2)
		if marker <= 1 || marker == 0xff || marker >= firstRestart && marker <= endOfImage {
			rest = rest[i+1:] // These have no segment.
			continue
		}
		if rest = rest[i+2:]; len(rest) < size {
			return f, ErrJPEGCutShort
		}
		if marker == startOfScan {
			if f.Width == 0 || f.Height == 0 {
				return f, errors.New("the JPEG is damaged: its header gives no size")
			}
			f.Orientation = f.metadata.orientation()
			return f, nil
		}
		if err := f.readSegment(marker, rest[2:size]); err != nil {
			return f, err
		}
		rest = rest[size:]
	}
}

func (f *JPEGHeader) readSegment(marker byte, body []byte) error {
	const huffmanTables, reserved, arithmeticTables = 0xc4, 0xc8, 0xcc // among the frame markers
	switch {
	case marker == metadataSegment:
		f.readMetadata(body)
	case marker == huffmanTables || marker == reserved || marker == arithmeticTables:
	case marker >= baselineFrame && marker <= lastFrame && f.frame == 0 && len(body) >= 5:
		if body[0] != 8 {
			return fmt.Errorf("the JPEG has %d bits per sample, and only 8 can be decoded; convert it", body[0])
		}
		f.frame, f.Height, f.Width = marker, int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
		f.values = countValues(body[min(6, len(body)):])
	}
	return nil
}

func (f *JPEGHeader) readMetadata(body []byte) {
	if xmp, ok := bytes.CutPrefix(body, []byte("http://ns.adobe.com/xap/1.0/\x00")); ok {
		f.metadata.xmp = xmp
	}
	exif, ok := bytes.CutPrefix(body, []byte(exifPrefix))
	if ok && f.metadata.exif == nil {
		f.metadata.exif = slices.Clip(exif) // Appending must not write to the file.
	} else if ok {
		f.metadata.exif = append(f.metadata.exif, exif...)
	}
}
