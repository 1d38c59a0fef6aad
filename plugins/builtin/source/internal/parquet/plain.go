package parquet

import (
	"encoding/binary"
	"errors"
	"io"
	"sort"
	"unsafe"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

var errDamaged = errors.New("a page is damaged")

// take consumes n bytes, which are good until the next read.
func take(in *stream.Reader, n int) ([]byte, error) {
	if n < 0 {
		return nil, errDamaged
	}
	data, err := in.Peek(n)
	if err != nil {
		return nil, err
	}
	return data[:n], in.Skip(int64(n))
}

// readLength reads the length that stands before a value or some levels.
func readLength(in *stream.Reader) (int, error) {
	data, err := take(in, 4)
	if err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint32(data)), nil
}

// width is the size of a leaf in a vector.
func (l *leaf) width() int {
	if l.Kind == record.Tensor {
		return l.DType.Size()
	}
	return int(unsafe.Sizeof(record.Span{}))
}

// storedSize is that of a plain value, or 0 if each has its own.
func (l *leaf) storedSize() int {
	switch l.Physical {
	case format.Boolean: // as toPlain leaves it
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return max(l.Length, 0)
	}
	return 0
}

func (l *leaf) mayNotFit() bool { return l.Decimal || l.Physical == format.Int96 }

// plainValues reads the values of a page in the plain encoding.
type plainValues struct {
	*leaf
	in   *stream.Reader
	end  int64 // the offset at which in ends
	next int   // counts the values that are behind
	// marks, which may be nil, let it jump.
	marks []mark
}

// mark is where a value starts in a page's content.
type mark struct {
	Value  int   `json:"value"`
	Offset int64 `json:"offset"`
}

// nextSize consumes the next value's length, if it has one.
func (p *plainValues) nextSize() (size int, err error) {
	if size = p.storedSize(); size == 0 {
		size, err = readLength(p.in)
	}
	if p.next++; err == nil && int64(size) > p.end-p.in.Offset() {
		err = errDamaged
	}
	return size, err
}

func (p *plainValues) skip(n int) error {
	to := p.next + n
	if size := p.storedSize(); size > 0 {
		p.next = to
		return p.in.Skip(int64(n) * int64(size))
	}
	var err error
	if at := sort.Search(len(p.marks), func(i int) bool { return p.marks[i].Value > to }) - 1; at >= 0 && p.marks[at].Value > p.next {
		p.next, err = p.marks[at].Value, p.in.SkipTo(p.marks[at].Offset)
	}
	for p.next < to && err == nil {
		var size int
		if size, err = p.nextSize(); err == nil {
			err = p.in.Skip(int64(size))
		}
	}
	return err
}

// read adds the next n values to v.
func (p *plainValues) read(v *vector, n int) error {
	size, width := p.storedSize(), p.width()
	if int64(n)*int64(max(size, 1)) > p.end-p.in.Offset() {
		return errDamaged
	}
	v.fixed = buffers.Extend(v.fixed, n*width)
	out := v.fixed[len(v.fixed)-n*width:]
	switch {
	case p.Kind != record.Tensor:
		return p.readContent(v, view[record.Span](out))
	case p.mayNotFit():
		v.unfit = buffers.Extend(v.unfit, n)
		return p.readChecked(view[uint64](out), v.unfit[len(v.unfit)-n:])
	case size < width:
		return errDamaged
	}
	if p.next += n; size == width {
		_, err := io.ReadFull(p.in, out)
		return err
	}
	stored, err := take(p.in, n*size) // Narrow integers are stored as wide ones.
	for i := 0; i < n && err == nil; i++ {
		if out[i*width] = stored[i*size]; width > 1 {
			copy(out[i*width:][:width], stored[i*size:])
		}
	}
	return err
}

func (p *plainValues) readContent(v *vector, spans []record.Span) error {
	for i := range spans {
		size, err := p.nextSize()
		if err != nil {
			return err
		}
		if spans[i], err = v.addContent(size); err != nil {
			return err
		}
		if _, err := io.ReadFull(p.in, v.content[spans[i].Start:]); err != nil {
			return err
		}
	}
	return nil
}

// addContent makes room for a string.
func (v *vector) addContent(size int) (record.Span, error) {
	start := len(v.content)
	if start+size > find.MaxSample {
		return record.Span{}, find.TooLarge("a block of it", int64(start+size))
	}
	v.content = buffers.Extend(v.content, size)
	return record.Span{Start: uint32(start), Size: uint32(size)}, nil
}

func (p *plainValues) readChecked(out []uint64, unfit []byte) error {
	for i := range out {
		size, err := p.nextSize()
		if err != nil {
			return err
		}
		stored, err := take(p.in, size)
		if err != nil {
			return err
		}
		var fits bool
		if p.Decimal {
			out[i], fits = p.decimalBits(stored)
		} else {
			out[i], fits = int96Nanoseconds(stored)
		}
		if unfit[i] = 0; !fits {
			unfit[i] = 1
		}
	}
	return nil
}

// isPlain reports whether plainValues can read an encoding as it is.
func (l *leaf) isPlain(e format.Encoding) bool {
	return e == format.Plain && l.Physical != format.Boolean
}

// toPlain has parquet-go decode the n values of a page in any other encoding that needs no dictionary.
func (l *leaf) toPlain(e format.Encoding, stored []byte, n int) ([]byte, error) {
	encoding := pq.LookupEncoding(e)
	switch l.Physical {
	case format.Boolean:
		packed, err := encoding.DecodeBoolean(nil, stored)
		plain := make([]byte, min(n, 8*len(packed)))
		for i := range plain {
			plain[i] = packed[i/8] >> (i % 8) & 1
		}
		return plain, err
	case format.Int32:
		return asBytes(encoding.DecodeInt32(nil, stored))
	case format.Int64:
		return asBytes(encoding.DecodeInt64(nil, stored))
	case format.Float:
		return asBytes(encoding.DecodeFloat(nil, stored))
	case format.Double:
		return asBytes(encoding.DecodeDouble(nil, stored))
	case format.FixedLenByteArray:
		return encoding.DecodeFixedLenByteArray(nil, stored, l.Length)
	}
	content, offsets, err := encoding.DecodeByteArray(nil, stored, nil)
	if err != nil {
		return nil, err
	}
	return pq.Plain.EncodeByteArray(make([]byte, 0, len(content)+4*n), content, offsets)
}

func asBytes[T record.Element](elements []T, err error) ([]byte, error) {
	return record.NewTensor(elements).Data, err
}
