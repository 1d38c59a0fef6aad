package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"math"
)

// netpbm reads a PBM, PGM or PPM file, whose values are bytes, or in the plain forms text.
type netpbm struct {
	rest          []byte
	plain, bitmap bool
	channels      int
	width, height int
	largest       int // the value that means full brightness
}

func isNetpbm(data []byte) bool {
	return len(data) > 2 && data[0] == 'P' && data[1] >= '1' && data[1] <= '6' && isSpace(data[2])
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

func openNetpbm(data []byte) (*netpbm, error) {
	form := int(data[1] - '1')
	f := &netpbm{rest: data[2:], plain: form < 3, bitmap: form%3 == 0, channels: 1, largest: 1}
	if form%3 == 2 {
		f.channels = 3
	}
	header := []*int{&f.width, &f.height, &f.largest}
	if f.bitmap {
		header = header[:2]
	}
	for _, field := range header {
		var err error
		if *field, err = f.number(math.MaxInt); err != nil {
			return nil, err
		}
	}
	if f.largest < 1 || f.largest > math.MaxUint16 {
		return nil, errors.New("its largest value is not from 1 to 65535")
	}
	f.skipComment()
	if len(f.rest) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	f.rest = f.rest[1:] // Exactly one space ends the header: the next may be a pixel.
	return f, nil
}

// skipComment stops at the line's end.
func (f *netpbm) skipComment() {
	if len(f.rest) > 0 && f.rest[0] == '#' {
		end := bytes.IndexAny(f.rest, "\r\n")
		if end < 0 {
			end = len(f.rest)
		}
		f.rest = f.rest[end:]
	}
}

// number reads up to so many digits.
func (f *netpbm) number(most int) (int, error) {
	for f.skipComment(); len(f.rest) > 0 && isSpace(f.rest[0]); f.skipComment() {
		f.rest = f.rest[1:]
	}
	if len(f.rest) == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	value, digits := 0, 0
	for ; digits < min(most, len(f.rest)) && f.rest[digits] >= '0' && f.rest[digits] <= '9'; digits++ {
		if value = 10*value + int(f.rest[digits]-'0'); value > 1<<27 {
			return 0, errors.New("a number in it is too large")
		}
	}
	if digits == 0 {
		return 0, errors.New("it has text where a number belongs")
	}
	f.rest = f.rest[digits:]
	return value, nil
}

// rowBytes is the size of a row, or in a plain file its least size.
func (f *netpbm) rowBytes() int {
	switch {
	case !f.plain && f.bitmap:
		return (f.width + 7) / 8
	case !f.plain && f.largest > math.MaxUint8:
		return 2 * f.width * f.channels
	}
	return f.width * f.channels
}

// value returns element i of row y. A plain file must be read in order.
func (f *netpbm) value(y, i int) (int, error) {
	switch {
	case f.plain && f.bitmap:
		ink, err := f.number(1)
		return 1 - min(ink, 1), err
	case f.plain:
		return f.number(math.MaxInt)
	}
	row := f.rest[y*f.rowBytes():]
	switch {
	case f.bitmap:
		return int(^row[i/8] >> (7 - i%8) & 1), nil
	case f.largest > math.MaxUint8:
		return int(binary.BigEndian.Uint16(row[2*i:])), nil
	}
	return int(row[i]), nil
}

// each hands over the values in order, scaled to run from 0 to top.
func (f *netpbm) each(top float64, put func(at, value int)) error {
	length := f.width * f.channels
	for y := range f.height {
		for i := range length {
			value, err := f.value(y, i)
			if err != nil {
				return err
			}
			put(y*length+i, int(min(top, math.RoundToEven(float64(value)/float64(f.largest)*top))))
		}
	}
	return nil
}

func netpbmSize(data []byte) (width, height int, err error) {
	f, err := openNetpbm(data)
	if err != nil {
		return 0, 0, err
	}
	return f.width, f.height, nil
}

// directNetpbm takes binary files of 8 bits to RGB.
func directNetpbm(dst, data []byte, channels int) bool {
	f, err := openNetpbm(data)
	if err != nil || f.plain || f.largest != math.MaxUint8 || channels != 3 || len(f.rest)/f.height < f.rowBytes() {
		return false
	}
	repack(dst, channels, f.rest[:f.height*f.rowBytes()], f.channels)
	return true
}

func decodeNetpbm(data []byte) (image.Image, error) {
	f, err := openNetpbm(data)
	if err != nil {
		return nil, err
	}
	if len(f.rest)/f.height < f.rowBytes() {
		return nil, io.ErrUnexpectedEOF
	}
	bounds := image.Rect(0, 0, f.width, f.height)
	if f.channels == 1 && f.largest > math.MaxUint8 {
		m := image.NewGray16(bounds)
		return m, f.each(math.MaxUint16, func(at, value int) { binary.BigEndian.PutUint16(m.Pix[2*at:], uint16(value)) })
	}
	levels := f.rest
	if f.plain || f.largest != math.MaxUint8 {
		levels = make([]byte, f.width*f.height*f.channels)
		if err := f.each(math.MaxUint8, func(at, value int) { levels[at] = byte(value) }); err != nil {
			return nil, err
		}
	}
	if f.channels == 1 {
		return &image.Gray{Pix: levels, Stride: f.width, Rect: bounds}, nil
	}
	m := image.NewNRGBA(bounds)
	for i := range f.width * f.height {
		*(*[4]byte)(m.Pix[4*i:]) = [4]byte{levels[3*i], levels[3*i+1], levels[3*i+2], 255}
	}
	return m, nil
}
