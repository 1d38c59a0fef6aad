package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	pq "github.com/parquet-go/parquet-go"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// outOfRange stands for the definition level of a number that fails its row. No real level is as high.
const outOfRange = math.MaxUint8

// values is some rows of one column, decoded. It copies what it keeps, as parquet-go reuses its buffers.
type values struct {
	*leaf
	// bits holds each number's, or each string's start in data and its length, as two halves.
	bits             []uint64
	data             []byte
	repeats, defines []uint8
	starts           []uint32 // of each row's values, in a column of lists
	rows             int64
	// shared finds a dictionary's entry in data, so that a long one is kept once.
	shared map[*byte]uint64
}

func (v *values) size() int64 {
	return int64(8*cap(v.bits) + cap(v.data) + cap(v.repeats) + cap(v.defines) + 4*cap(v.starts))
}

// read takes rows from data pages, after passing over skip that start in them. Each element of nulls is
// a stored page that holds only those, or nil for the next of pages.
func (v *values) read(pages pq.Pages, nulls [][]byte, skip, rows int64) (err error) {
	defer func() { v.shared = nil }()
	buf, row := make([]pq.Value, 256), -skip-1
	for i := 0; i < len(nulls) && row < rows; i++ {
		var page pq.Page
		if nulls[i] != nil {
			row, err = v.readNulls(nulls[i], row, rows)
		} else if page, err = pages.ReadPage(); err == nil {
			row, err = v.readPage(page, buf, row, rows)
			pq.Release(page)
		}
		if err != nil {
			return err
		}
	}
	return v.hasRows(rows)
}

func (v *values) withinLimit() error {
	if size := int64(len(v.data) + bytesPerValue*len(v.bits)); size > find.MaxSample {
		return find.TooLarge("a block of it", size)
	}
	return nil
}

func (v *values) hasRows(rows int64) error {
	if v.rows != rows {
		return fmt.Errorf("it has %d of the %d rows that the footer promises", v.rows, rows)
	}
	return nil
}

// readPage goes on from the given row, counted from the first wanted, and returns the last that it met.
func (v *values) readPage(page pq.Page, buf []pq.Value, row, rows int64) (int64, error) {
	if page.Dictionary() == nil {
		v.shared = nil
	} else if v.shared == nil {
		v.shared = map[*byte]uint64{}
	}
	for reader := page.Values(); ; {
		n, err := reader.ReadValues(buf)
		for i := range buf[:n] {
			if buf[i].RepetitionLevel() == 0 {
				row++
			}
			if row >= rows {
				return row, nil
			} else if row >= 0 {
				v.add(&buf[i])
			}
		}
		if err := v.withinLimit(); err != nil {
			return row, err
		}
		if errors.Is(err, io.EOF) {
			return row, nil
		} else if err != nil {
			return row, err
		}
	}
}

func (v *values) add(value *pq.Value) {
	defined := uint8(value.DefinitionLevel())
	var bits uint64
	switch {
	case defined < v.defined || v.Untyped:
	case v.Kind == record.Tensor:
		var ok bool
		if bits, ok = v.number(value); !ok {
			defined = outOfRange
		}
	default:
		bits = v.keep(value.ByteArray())
	}
	v.push(uint8(value.RepetitionLevel()), defined, bits)
}

func (v *values) push(repeated, defined uint8, bits uint64) {
	if v.Depth > 0 {
		v.repeats = append(v.repeats, repeated)
		if repeated == 0 {
			v.starts = append(v.starts, uint32(len(v.bits)))
		}
	}
	if repeated == 0 {
		v.rows++
	}
	v.bits, v.defines = append(v.bits, bits), append(v.defines, defined)
}

func (v *values) keep(content []byte) uint64 {
	if len(content) == 0 {
		return 0
	}
	place, known := v.shared[&content[0]]
	if !known {
		place = uint64(len(v.data))<<32 | uint64(len(content))
		if v.data = append(v.data, content...); v.shared != nil {
			v.shared[&content[0]] = place
		}
	}
	return place
}

// number returns a value's bits, unless the column's type cannot hold it.
func (l *leaf) number(value *pq.Value) (bits uint64, ok bool) {
	switch kind := value.Kind(); {
	case l.decimal:
		return decimalBits(value, l.scale)
	case kind == pq.Int96:
		return int96Nanoseconds(value.Int96())
	case kind == pq.FixedLenByteArray:
		return uint64(binary.LittleEndian.Uint16(value.ByteArray())), true
	}
	return value.Uint64(), true // its bits, whatever its kind
}

// appendRow turns a row's levels into cells.
func (v *values) appendRow(cells []column.Cell, row int64) ([]column.Cell, error) {
	start, end := int(row), int(row)+1
	if v.Depth > 0 {
		if start, end = int(v.starts[row]), len(v.bits); row+1 < v.rows {
			end = int(v.starts[row+1])
		}
	}
	depth := 0
	for i := start; i < end; i++ {
		if i > start && (int(v.repeats[i]) > depth || v.defines[i] < v.lists[v.repeats[i]-1]) {
			return cells, errors.New("its levels are damaged")
		}
		for ; i > start && depth > int(v.repeats[i]); depth-- {
			cells = append(cells, column.Cell{Token: column.Close})
		}
		for ; depth < v.Depth && v.defines[i] >= v.lists[depth]; depth++ {
			cells = append(cells, column.Cell{Token: column.Open})
		}
		switch {
		case depth < v.Depth && v.defines[i] == v.lists[depth]-1:
			cells = append(cells, column.Cell{Token: column.Open}, column.Cell{Token: column.Close})
		case v.defines[i] < v.defined || v.Untyped:
			cells = append(cells, column.Cell{})
		case v.defines[i] == outOfRange && v.decimal:
			return cells, errDecimal
		case v.defines[i] == outOfRange:
			return cells, errInt96
		case v.Kind == record.Tensor:
			cells = append(cells, column.Cell{Token: column.Leaf, Bits: v.bits[i]})
		default:
			content := v.data[v.bits[i]>>32:][:uint32(v.bits[i])]
			if v.Kind == record.String && !column.ValidUTF8(content) {
				return cells, errors.New("it is not valid UTF-8")
			}
			cells = append(cells, column.Cell{Token: column.Leaf, Data: content})
		}
	}
	for ; depth > 0; depth-- {
		cells = append(cells, column.Cell{Token: column.Close})
	}
	return cells, nil
}
