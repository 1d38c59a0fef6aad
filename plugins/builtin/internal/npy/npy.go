// Package npy reads the header of a NumPy .npy file.
package npy

import (
	"encoding/binary"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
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

// Parse reads the Size bytes of a header. It refuses an array that is not stored row by row.
func Parse(header []byte) (*Header, error) {
	value := func(pattern string) string {
		if found := regexp.MustCompile(pattern).FindSubmatch(header); found != nil {
			return string(found[1])
		}
		return ""
	}
	shape := value(`'shape':\s*(\([^)]*\))`)
	if shape == "" {
		return nil, ErrDamaged
	}
	h := &Header{Descr: value(`'descr':\s*'([^']*)'`), Count: 1}
	for _, dim := range strings.FieldsFunc(shape, func(c rune) bool { return strings.ContainsRune("(), L", c) }) {
		n, err := strconv.ParseInt(dim, 10, 64)
		if err != nil || n < 0 || n > 0 && h.Count > math.MaxInt64/8/n {
			return nil, ErrDamaged
		}
		h.Shape, h.Count = append(h.Shape, n), h.Count*n
	}
	if len(h.Shape) > 1 && value(`'fortran_order':\s*(True)`) != "" {
		return nil, errors.New("it is in Fortran order; save numpy.ascontiguousarray of it")
	}
	return h, nil
}
