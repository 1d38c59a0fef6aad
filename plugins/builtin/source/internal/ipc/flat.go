package ipc

import (
	"encoding/binary"
	"iter"
	"slices"
)

// flat is a place in a flatbuffer. The zero value stands for what is absent. An offset that leads out of the
// buffer panics, which guard turns into an error.
type flat struct {
	buf []byte
	at  int
}

func rootOf(buf []byte) flat { return flat{slices.Clip(buf), 0}.follow() }

func (f flat) present() bool { return f.buf != nil }

func (f flat) word() int { return int(intAt(f.buf[f.at:], 0, 4)) }

func (f flat) follow() flat { return flat{f.buf, f.at + f.word()} }

// member is the place of a table's member.
func (f flat) member(n int) flat {
	offsets, entry := f.buf[f.at-f.word():], 4+2*n
	if entry >= int(binary.LittleEndian.Uint16(offsets)) {
		return flat{}
	}
	if offset := int(binary.LittleEndian.Uint16(offsets[entry:])); offset != 0 {
		return flat{f.buf, f.at + offset}
	}
	return flat{}
}

// slot follows a table's reference to a table, a vector or a string.
func (f flat) slot(n int) flat {
	if m := f.member(n); m.present() {
		return m.follow()
	}
	return flat{}
}

// number reads a member of that many bytes. A table leaves out one that has its default.
func (f flat) number(n, width int, standard int64) int64 {
	if m := f.member(n); m.present() {
		return intAt(m.buf[m.at:], 0, width)
	}
	return standard
}

// vector returns the bytes of a string, or of a vector whose elements have this size.
func (f flat) vector(size int) []byte {
	if !f.present() {
		return nil
	}
	n := f.word() * size
	return f.buf[f.at+4:][:n:n]
}

func (f flat) tables() iter.Seq[flat] {
	return func(yield func(flat) bool) {
		for at := 0; at < len(f.vector(4)); at += 4 {
			if !yield(flat{f.buf, f.at + 4 + at}.follow()) {
				return
			}
		}
	}
}

// intAt reads signed integer i of data.
func intAt(data []byte, i, width int) int64 {
	switch width {
	case 1:
		return int64(int8(data[i]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(data[2*i:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
	}
	return int64(binary.LittleEndian.Uint64(data[8*i:]))
}
