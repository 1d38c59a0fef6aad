package matrix

import (
	"encoding/binary"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Gather fills out with the row of each id. The ids are a tensor of integers.
func (m *Matrix) Gather(out []byte, ids record.Value) error { return gathers[ids.DType](m, out, ids) }

var gathers = [...]func(*Matrix, []byte, record.Value) error{
	record.Uint8: gather[uint8], record.Int8: gather[int8], record.Uint16: gather[uint16], record.Int16: gather[int16],
	record.Uint32: gather[uint32], record.Int32: gather[int32], record.Uint64: gather[uint64], record.Int64: gather[int64],
}

func gather[T uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64](m *Matrix, out []byte, ids record.Value) error {
	size := m.Width * m.DType.Size()
	for i, id := range record.Elements[T](ids) {
		switch dst := out[i*size:][:size]; {
		case uint64(id) >= uint64(m.Rows):
			return fmt.Errorf("the token id %d is outside the table's %d rows; check that the table fits the tokenizer", id, m.Rows)
		case m.bfloat:
			widen(dst, m.Data[int(id)*size/2:][:size/2])
		default:
			copy(dst, m.Data[int(id)*size:])
		}
	}
	return nil
}

// widen turns bfloat16 into float32.
func widen(dst, src []byte) {
	for ; len(src) >= 4 && len(dst) >= 8; src, dst = src[4:], dst[8:] {
		two := uint64(binary.LittleEndian.Uint32(src))
		binary.LittleEndian.PutUint64(dst, two&0xffff<<16|two>>16<<48)
	}
	if len(src) > 0 {
		binary.LittleEndian.PutUint32(dst, uint32(binary.LittleEndian.Uint16(src))<<16)
	}
}
