package tokens

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

const npyMagic = "\x93NUMPY"

// npyHeader describes an array of integers.
type npyHeader struct {
	dtype record.DType
	count int64
}

var errBadHeader = errors.New("its .npy header is damaged")

// readNPY consumes the header of a .npy file. It returns nil if the file is of another kind.
func readNPY(in *stream.Reader) (*npyHeader, error) {
	const prefix, longest = 12, 1 << 20
	head, err := in.Peek(prefix)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if !bytes.HasPrefix(head, []byte(npyMagic)) {
		return nil, nil
	}
	if len(head) < prefix {
		return nil, errBadHeader
	}
	start, end := 10, 10+int(binary.LittleEndian.Uint16(head[8:]))
	if version := head[6]; version > 1 {
		start, end = 12, 12+int(binary.LittleEndian.Uint32(head[8:]))
	}
	if end > longest {
		return nil, errBadHeader
	}
	if head, err = in.Peek(end); err == io.EOF {
		return nil, errBadHeader
	} else if err != nil {
		return nil, err
	}
	header, err := parseHeader(string(head[start:end]))
	return header, errors.Join(err, in.Skip(int64(end)))
}

func parseHeader(text string) (*npyHeader, error) {
	value := func(pattern string) string {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(text); found != nil {
			return found[1]
		}
		return ""
	}
	descr, shape := value(`'descr':\s*'([^']*)'`), value(`'shape':\s*(\([^)]*\))`)
	if shape == "" {
		return nil, errBadHeader
	}
	dtypes := map[string]record.DType{
		"|u1": record.Uint8, "|i1": record.Int8, "<u2": record.Uint16, "<i2": record.Int16,
		"<u4": record.Uint32, "<i4": record.Int32, "<u8": record.Uint64, "<i8": record.Int64,
	}
	header := &npyHeader{dtypes[descr], 1}
	if header.dtype == 0 {
		return nil, fmt.Errorf("its elements are %q, but tokens must be little-endian integers", descr)
	}
	dims := strings.FieldsFunc(shape, func(c rune) bool { return strings.ContainsRune("(), L", c) })
	if len(dims) > 1 && value(`'fortran_order':\s*(True)`) != "" {
		return nil, errors.New("it is in Fortran order; save numpy.ascontiguousarray of it")
	}
	for _, dim := range dims {
		n, err := strconv.ParseInt(dim, 10, 64)
		if err != nil || n < 0 || n > 0 && header.count > math.MaxInt64/8/n {
			return nil, errBadHeader
		}
		header.count *= n
	}
	return header, nil
}
