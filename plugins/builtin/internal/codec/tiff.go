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
	xmpTag         = 700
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

// The types of entry that are read here.
const (
	byteType           = 1
	shortType          = 3
	longType           = 4
	rationalType       = 5
	undefinedType      = 7
	signedShortType    = 8
	signedLongType     = 9
	signedRationalType = 10
)

var typeSizes = [...]int64{
	byteType: 1, undefinedType: 1, shortType: 2, signedShortType: 2, longType: 4, signedLongType: 4, rationalType: 8, signedRationalType: 8,
}

// entry is the content of a tag.
type entry struct {
	order  binary.ByteOrder
	kind   uint16
	values []byte
}

// number returns the first value if it is a whole number, or else 0.
func (e entry) number() int {
	switch e.kind {
	case shortType, signedShortType:
		return int(e.order.Uint16(e.values))
	case longType, signedLongType:
		return int(e.order.Uint32(e.values))
	case rationalType, signedRationalType:
		if above, below := e.order.Uint32(e.values), e.order.Uint32(e.values[4:]); below != 0 && above%below == 0 {
			return int(above / below)
		}
	}
	return 0
}

// tag returns a whole number from the first directory of a TIFF structure, or 0.
func tag(data []byte, id uint16) int {
	e, _ := findEntry(data, id)
	return e.number()
}

// findEntry looks in the first directory of a TIFF structure. As in Pillow, the last sound entry counts.
func findEntry(data []byte, id uint16) (found entry, ok bool) {
	const entrySize = 12
	var order binary.ByteOrder
	switch {
	case len(data) < 8:
		return found, false
	case string(data[:4]) == "II*\x00":
		order = binary.LittleEndian
	case string(data[:4]) == "MM\x00*":
		order = binary.BigEndian
	default:
		return found, false
	}
	start := int64(order.Uint32(data[4:]))
	if start+2 > int64(len(data)) {
		return found, false
	}
	rest := data[start+2:]
	for n := order.Uint16(data[start:]); n > 0 && len(rest) >= entrySize; n, rest = n-1, rest[entrySize:] {
		kind := order.Uint16(rest[2:])
		if order.Uint16(rest) != id || int(kind) >= len(typeSizes) {
			continue
		}
		size, offset := typeSizes[kind]*int64(order.Uint32(rest[4:])), int64(order.Uint32(rest[8:]))
		if size > 0 && size <= 4 {
			found, ok = entry{order, kind, rest[8:][:size]}, true
		} else if size > 4 && offset+size <= int64(len(data)) {
			found, ok = entry{order, kind, data[offset:][:size]}, true
		}
	}
	return found, ok
}
