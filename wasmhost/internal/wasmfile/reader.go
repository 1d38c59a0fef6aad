package wasmfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errTruncated = errors.New("it ends too soon")

// reader keeps its first error and then reads zeros, so that parsers check once.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) failf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errTruncated)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) u32() uint32 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || n > binary.MaxVarintLen32 || v > math.MaxUint32 {
		r.failf("it has a malformed number")
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(v)
}

func (r *reader) skipSigned(longest int) {
	for range longest {
		if r.byte() < 0x80 {
			return
		}
	}
	r.failf("it has a malformed number")
}

func (r *reader) bytes() []byte { return r.take(r.u32()) }

// each reads a vector. Every item takes a byte or more, so a false count ends at the first error.
func (r *reader) each(item func()) {
	for n := r.u32(); n > 0 && r.err == nil; n-- {
		item()
	}
}

func (r *reader) valueType() ValueType {
	t := r.byte()
	if typeNames[t] == "" {
		r.failf("it uses the value type %#x, which is not in WebAssembly 2.0", t)
	}
	return t
}

func (r *reader) valueTypes() (types []ValueType) {
	r.each(func() { types = append(types, r.valueType()) })
	return types
}

// limits returns the initial size of a table or a memory.
func (r *reader) limits() uint32 {
	flags, initial := r.byte(), r.u32()
	if flags > 1 {
		r.failf("it uses a shared or 64-bit memory or table; build for wasm32 without threads")
	} else if flags == 1 {
		r.u32()
	}
	return initial
}

func (r *reader) skipExpression() {
	for r.err == nil && r.instruction().Op != OpEnd {
	}
}

func (r *reader) expectEnd() {
	if len(r.rest) > 0 {
		r.failf("it has %d bytes too many", len(r.rest))
	}
}

// AppendU32 appends an unsigned LEB128 number.
func AppendU32(dst []byte, v uint32) []byte { return binary.AppendUvarint(dst, uint64(v)) }

// AppendSigned appends a signed LEB128 number.
func AppendSigned(dst []byte, v int64) []byte {
	for ; v < -64 || v > 63; v >>= 7 {
		dst = append(dst, byte(v)|0x80)
	}
	return append(dst, byte(v)&0x7f)
}

// AppendBytes appends data after its length.
func AppendBytes[T []byte | string](dst []byte, data T) []byte {
	return append(AppendU32(dst, uint32(len(data))), data...)
}
