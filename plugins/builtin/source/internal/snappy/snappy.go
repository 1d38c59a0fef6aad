// Package snappy decodes a raw Snappy block as a stream. The libraries need all of a block in memory, twice.
package snappy

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

const (
	// window is as far as the reference encoder's copies reach, though the format allows more.
	window = 64 << 10
	// stride is what is decoded at a time.
	stride      = 4 * window
	longestCopy = 64
	longestTag  = 5
)

// ErrFarCopy means that the block, which may be sound, can only be decoded whole.
var ErrFarCopy = errors.New("a Snappy copy reaches past 64 KiB")

var errDamaged = errors.New("its Snappy data is damaged")

// Reader gives a block's content.
type Reader struct {
	in      *stream.Reader
	stored  int64  // bytes of the block still in in
	left    uint64 // content not yet decoded
	literal uint64 // bytes of the current literal still in in
	out     []byte // the window, and from next on what is unread
	next    int
	slid    bool // out no longer starts where the content does
	err     error

	size, total int64   // of the block, and of its content
	points      []Point // at multiples of window, that no copy so far reaches across
}

// Point is a place between two tags, as offsets in the content and in the block.
type Point struct {
	Plain  int64 `json:"plain"`
	Stored int64 `json:"stored"`
}

// Points cuts a block that has been read to its end into runs that can be decoded alone, of at least size
// bytes of content. The block lies at the offset start. The reference encoder starts afresh after each window.
func (r *Reader) Points(start, size int64) (points []Point) {
	for _, p := range r.points {
		if len(points) == 0 || p.Plain-points[len(points)-1].Plain >= size {
			points = append(points, Point{p.Plain, start + p.Stored})
		}
	}
	return append(points, Point{r.total, start + r.size})
}

// NewReader reads the block that is the next size bytes of in.
func NewReader(in *stream.Reader, size int64) *Reader {
	r := &Reader{in: in, stored: size, size: size, out: make([]byte, 0, window+stride+longestCopy)}
	data := r.peek()
	var n int
	if r.left, n = binary.Uvarint(data); n > 0 {
		r.total = int64(r.left)
		r.skip(n)
	} else if r.err == nil {
		r.err = errDamaged
	}
	return r
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.next == len(r.out) && r.err == nil {
		r.fill()
	}
	if r.next == len(r.out) {
		return 0, r.err
	}
	n := copy(p, r.out[r.next:])
	r.next += n
	return n, nil
}

// peek returns at least a whole tag, unless the block ends before that.
func (r *Reader) peek() []byte {
	data, err := r.in.Peek(int(min(longestTag, r.stored)))
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return data[:min(int64(len(data)), r.stored)]
}

func (r *Reader) skip(n int) {
	r.stored -= int64(n)
	_ = r.in.Skip(int64(n)) // They have been peeked at.
}

func (r *Reader) fill() {
	if len(r.out) > window {
		r.out, r.slid = r.out[:copy(r.out, r.out[len(r.out)-window:])], true
	}
	for r.next = len(r.out); r.err == nil && len(r.out) < window+stride; {
		if r.left == 0 && r.literal == 0 {
			r.err = io.EOF
		} else if data := r.peek(); r.err == nil {
			n := r.decode(data)
			if r.skip(n); n == 0 && r.err == nil {
				r.err = errDamaged
			}
		}
	}
}

// decode uses up what it can of data, and returns how much that is.
func (r *Reader) decode(data []byte) (used int) {
	for used < len(data) && len(r.out) < window+stride && r.left+r.literal > 0 {
		if r.literal > 0 {
			n := int(min(r.literal, uint64(min(len(data)-used, window+stride-len(r.out)))))
			r.out, r.literal, used = append(r.out, data[used:used+n]...), r.literal-uint64(n), used+n
			continue
		}
		length, distance, size := parseTag(data[used:])
		if size == 0 {
			break
		}
		plain := r.total - int64(r.left)
		if plain%window == 0 {
			r.points = append(r.points, Point{plain, r.size - r.stored + int64(used)})
		}
		for last := len(r.points) - 1; last > 0 && r.points[last].Plain > plain-distance; last-- {
			r.points = r.points[:last]
		}
		switch {
		case length > r.left || distance == 0 || distance > int64(len(r.out)) && !r.slid:
			r.err = errDamaged
			return used
		case distance > int64(len(r.out)):
			r.err = ErrFarCopy
			return used
		case distance < 0:
			r.literal = length
		default: // A copy longer than its distance repeats itself.
			for from, end := len(r.out)-int(distance), len(r.out)+int(length); len(r.out) < end; {
				r.out = append(r.out, r.out[from:min(len(r.out), from+end-len(r.out))]...)
			}
		}
		r.left, used = r.left-length, used+size
	}
	return used
}

// parseTag gives the distance -1 for a literal, and the size 0 if data ends inside the tag.
func parseTag(data []byte) (length uint64, distance int64, size int) {
	const literal, shortCopy, shortLiteral = 0, 1, 60
	kind, high := data[0]&3, uint64(data[0]>>2)
	extra := 1 << kind >> 1
	if kind == literal && high >= shortLiteral {
		extra = int(high) - shortLiteral + 1
	}
	if extra >= len(data) {
		return 0, 0, 0
	}
	var n uint64
	for i := extra; i > 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	switch {
	case kind == literal && extra > 0:
		return n + 1, -1, 1 + extra
	case kind == literal:
		return high + 1, -1, 1
	case kind == shortCopy:
		return high&7 + 4, int64(high>>3<<8 | n), 2
	}
	return high + 1, int64(n), 1 + extra
}
