package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"

	"golang.org/x/image/tiff"
)

// The tags that are read here.
const (
	compressionTag = 259
	photometricTag = 262
	orientationTag = 274
	samplesTag     = 277
	planarTag      = 284
)

func decodeTIFF(data []byte) (image.Image, error) {
	if tag(data, planarTag) == 2 && tag(data, samplesTag) > 1 { // The decoder would take the planes for pixels.
		return nil, errors.New("its channels lie in separate planes")
	}
	m, err := tiff.Decode(bytes.NewReader(data))
	// The decoder shows a fax's runs of zeros as white, even where the file says that zero is black.
	const group3, group4, zeroIsBlack = 3, 4, 1
	scheme := tag(data, compressionTag)
	if fax, ok := m.(*image.Gray); ok && (scheme == group3 || scheme == group4) && tag(data, photometricTag) == zeroIsBlack {
		for i := range fax.Pix {
			fax.Pix[i] ^= 255
		}
	}
	return m, err
}

// Orientation returns the orientation in Exif data, from 1 to 8. Anything missing or garbled means 1.
func Orientation(exif []byte) int {
	if n := tag(bytes.TrimPrefix(exif, []byte("Exif\x00\x00")), orientationTag); n >= 1 && n <= 8 {
		return n
	}
	return 1
}

// tag returns a whole number from the first directory of a TIFF structure, or 0.
func tag(data []byte, id uint16) int {
	const entrySize, short, long = 12, 3, 4
	var order binary.ByteOrder
	switch {
	case len(data) < 8:
		return 0
	case string(data[:4]) == "II*\x00":
		order = binary.LittleEndian
	case string(data[:4]) == "MM\x00*":
		order = binary.BigEndian
	default:
		return 0
	}
	start := int64(order.Uint32(data[4:]))
	if start+2 > int64(len(data)) {
		return 0
	}
	entry := data[start+2:]
	for n := order.Uint16(data[start:]); n > 0 && len(entry) >= entrySize; n, entry = n-1, entry[entrySize:] {
		if order.Uint16(entry) != id || order.Uint32(entry[4:]) != 1 {
			continue
		}
		switch order.Uint16(entry[2:]) {
		case short:
			return int(order.Uint16(entry[8:]))
		case long:
			return int(order.Uint32(entry[8:]))
		}
	}
	return 0
}
