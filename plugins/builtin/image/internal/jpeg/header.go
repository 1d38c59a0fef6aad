// Package jpeg decodes any rectangle of a JPEG, to the same pixels as a decode of the whole.
package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// The markers that the header is read for.
const (
	baselineFrame    = 0xc0
	progressiveFrame = 0xc2
	lastFrame        = 0xcf
	firstRestart     = 0xd0
	endOfImage       = 0xd9
	startOfScan      = 0xda
	exifSegment      = 0xe1
)

var errCutShort = errors.New("the JPEG is cut short; restore the file or remove it")

// File is a JPEG whose header has been read.
type File struct {
	Width, Height int
	// Exif is the TIFF structure in the first Exif segment, if there is one.
	Exif []byte

	data  []byte
	frame byte // the marker that names the coding process
}

// Open reads the header, up to the first scan. Like libjpeg, it passes over stray bytes between
// segments.
func Open(data []byte) (File, error) {
	f := File{data: data}
	for rest := data; ; {
		i := bytes.IndexByte(rest, 0xff)
		if i < 0 || len(rest) < i+4 {
			return f, errCutShort
		}
		marker, size := rest[i+1], max(int(binary.BigEndian.Uint16(rest[i+2:])), 2)
		if marker <= 1 || marker == 0xff || marker >= firstRestart && marker <= endOfImage {
			rest = rest[i+1:] // These have no segment.
			continue
		}
		if rest = rest[i+2:]; len(rest) < size {
			return f, errCutShort
		}
		if marker == startOfScan {
			if f.Width == 0 || f.Height == 0 {
				return f, errors.New("the JPEG is damaged: its header gives no size")
			}
			return f, nil
		}
		if err := f.readSegment(marker, rest[2:size]); err != nil {
			return f, err
		}
		rest = rest[size:]
	}
}

func (f *File) readSegment(marker byte, body []byte) error {
	const huffmanTables, reserved, arithmeticTables = 0xc4, 0xc8, 0xcc // among the frame markers
	switch {
	case marker == exifSegment && f.Exif == nil:
		if tiff, ok := bytes.CutPrefix(body, []byte("Exif\x00\x00")); ok {
			f.Exif = tiff
		}
	case marker == huffmanTables || marker == reserved || marker == arithmeticTables:
	case marker >= baselineFrame && marker <= lastFrame && f.frame == 0 && len(body) >= 5:
		if body[0] != 8 {
			return fmt.Errorf("the JPEG has %d bits per sample, and only 8 can be decoded; convert it", body[0])
		}
		f.frame, f.Height, f.Width = marker, int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
	}
	return nil
}
