// Package npy reads the header of a NumPy .npy file.
package npy

import (
	"encoding/binary"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Magic starts every file, and its first Prefix bytes give the header's size.
const (
	Magic  = "\x93NUMPY"
	Prefix = 12
)

// ErrDamaged is the error for a header that cannot be read.
var ErrDamaged = errors.New("its .npy header is damaged")

// Header describes the array, whose elements follow it.
type Header struct {
	Descr string // NumPy's code for the element type, such as <f4
	Shape []int64
	Count int64 // of elements; eight times it does not overflow
	// Fortran means that the first index varies fastest, and that this makes a difference.
	Fortran bool
}

var dtypes = map[string]record.DType{
	"b1": record.Bool, "u1": record.Uint8, "i1": record.Int8, "u2": record.Uint16, "i2": record.Int16,
	"u4": record.Uint32, "i4": record.Int32, "u8": record.Uint64, "i8": record.Int64,
	"f2": record.Float16, "f4": record.Float32, "f8": record.Float64,
}

// DType is the type of the elements, or 0 if no tensor holds them.
func (h *Header) DType() (dtype record.DType, bigEndian bool) {
	dtype = dtypes[strings.TrimLeft(h.Descr, "<>|=")]
	return dtype, dtype.Size() > 1 && h.Descr[0] == '>'
}

// Size returns the number of bytes before the elements, given the file's first bytes.
func Size(head []byte) (int, error) {
	const longest = 1 << 20
	if len(head) < Prefix {
		return 0, ErrDamaged
	}
	size := 10 + int(binary.LittleEndian.Uint16(head[8:]))
	if version := head[6]; version > 1 {
		size = 12 + int(binary.LittleEndian.Uint32(head[8:]))
	}
	if size > longest {
		return 0, ErrDamaged
	}
	return size, nil
}

var (
	shapeEntry   = regexp.MustCompile(`'shape':\s*(\([^)]*\))`)
	descrEntry   = regexp.MustCompile(`'descr':\s*'([^']*)'`)
	fortranEntry = regexp.MustCompile(`'fortran_order':\s*(True)`)
)

// Parse is ParseAnyOrder for a caller that needs the array stored row by row.
func Parse(header []byte) (*Header, error) {
	h, err := ParseAnyOrder(header)
	if err == nil && h.Fortran {
		return nil, errors.New("it is in Fortran order; save numpy.ascontiguousarray of it")
	}
	return h, err
}

// ParseAnyOrder reads the Size bytes of a header.
func ParseAnyOrder(header []byte) (*Header, error) {
	value := func(entry *regexp.Regexp) string {
		if found := entry.FindSubmatch(header); found != nil {
			return string(found[1])
		}
		return ""
	}
	shape := value(shapeEntry)
	if shape == "" {
		return nil, ErrDamaged
	}
	h := &Header{Descr: value(descrEntry), Count: 1}
	for _, dim := range strings.FieldsFunc(shape, func(c rune) bool { return strings.ContainsRune("(), L", c) }) {
		n, err := strconv.ParseInt(dim, 10, 64)
		if err != nil || n < 0 || n > 0 && h.Count > math.MaxInt64/8/n {
			return nil, ErrDamaged
		}
		h.Shape, h.Count = append(h.Shape, n), h.Count*n
	}
	h.Fortran = len(h.Shape) > 1 && value(fortranEntry) != ""
	return h, nil
}
