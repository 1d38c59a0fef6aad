package avif

import (
	"io"
	"iter"
)

// reader takes fields from the body of a box. Past the end it gives zeros, and remembers that.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads a big-endian number of so many bytes.
func (r *reader) number(size int) (n uint64) {
	for _, b := range r.bytes(uint64(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

// version reads the start of a full box.
func (r *reader) version() (version, flags int) { return int(r.number(1)), int(r.number(3)) }

// id reads a number of 2 bytes, or of 4 if it is wide.
func (r *reader) id(wide bool) int {
	if wide {
		return int(r.number(4))
	}
	return int(r.number(2))
}

func (r *reader) err() error {
	if r.short {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// boxes yields the name and the body of each whole box that is left.
func (r *reader) boxes() iter.Seq2[string, *reader] {
	return func(yield func(string, *reader) bool) {
		for len(r.rest) >= 8 {
			size, name := r.number(4), string(r.bytes(4))
			switch size {
			case 0:
				size = uint64(len(r.rest))
			case 1:
				size = r.number(8) - 16
			default:
				size -= 8
			}
			if body := r.bytes(size); r.short || !yield(name, &reader{rest: body}) {
				return
			}
		}
	}
}
