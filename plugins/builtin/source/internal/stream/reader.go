// Package stream reads files from front to back, and undoes their compression.
package stream

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// Section reads a file from Offset on. Its errors are marked as faults of storage.
type Section struct {
	ctx    context.Context
	file   storage.File
	Offset int64
	end    int64
}

// NewSection starts at offset.
func NewSection(ctx context.Context, file storage.File, offset int64) *Section {
	return &Section{ctx, file, offset, file.Info().Size}
}

func (s *Section) Read(p []byte) (int, error) {
	n := min(int64(len(p)), s.end-s.Offset)
	if n <= 0 {
		return 0, io.EOF
	}
	if err := errors.Join(s.ctx.Err(), s.file.ReadAt(s.ctx, p[:n], s.Offset)); err != nil {
		return 0, find.Fault(err)
	}
	s.Offset += n
	return int(n), nil
}

// Reader buffers a stream, and can look any distance ahead.
type Reader struct {
	src    io.Reader
	buf    []byte
	unread []byte
	offset int64
	err    error
	// A read takes next bytes. That doubles up to most, and falls to least after a jump.
	next, least, most int
}

// NewReader reads a stream in which no jump is cheaper than reading.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src, next: 64 << 10, least: 64 << 10, most: 256 << 10}
}

// FromFile reads a file, in large pieces if it is remote.
func FromFile(ctx context.Context, file storage.File, remote bool) *Reader {
	return FromFileAt(ctx, file, remote, 0)
}

// FromFileAt is FromFile from an offset on.
func FromFileAt(ctx context.Context, file storage.File, remote bool, offset int64) *Reader {
	r := &Reader{src: NewSection(ctx, file, offset), offset: offset, next: 4 << 10, least: 4 << 10, most: 1 << 20}
	if remote {
		r.next, r.least, r.most = 256<<10, 4<<20, 8<<20
	}
	return r
}

// FromRange reads a part of a file, in pieces of one size. Its offsets are the file's.
func FromRange(ctx context.Context, file storage.File, start, end int64, piece int) *Reader {
	return &Reader{src: &Section{ctx, file, start, min(end, file.Info().Size)}, offset: start, next: piece, least: piece, most: piece}
}

// Ahead reads what r has yet to give, and leaves that unread.
func (r *Reader) Ahead() *Reader { return NewReader(&lookahead{in: r}) }

type lookahead struct {
	in   *Reader
	seen int
}

func (l *lookahead) Read(p []byte) (int, error) {
	data, err := l.in.Peek(l.seen + 1)
	n := copy(p, data[l.seen:])
	l.seen += n
	return n, err
}

// Buffered is the number of bytes that have been taken from the source, and not consumed.
func (r *Reader) Buffered() int64 { return int64(len(r.unread)) }

// Offset is the number of bytes consumed.
func (r *Reader) Offset() int64 { return r.offset }

// Size is the memory that the buffer takes.
func (r *Reader) Size() int64 { return int64(len(r.buf)) }

// Peek returns at least n of the next bytes, good until the next Peek or Read, or else fewer with
// an error, which is io.EOF at the end.
func (r *Reader) Peek(n int) ([]byte, error) {
	for len(r.unread) < n && r.err == nil {
		r.fill(n - len(r.unread))
	}
	if len(r.unread) < n {
		return r.unread, r.err
	}
	return r.unread, nil
}

// fill reads once. It grows the buffer only as far as there is data, so a false length in a header allocates nothing.
func (r *Reader) fill(missing int) {
	have, size := len(r.unread), r.next
	if s, ok := r.src.(*Section); ok {
		size = int(max(1, min(int64(max(size, missing)), s.end-s.Offset)))
	}
	if cap(r.unread)-have < size {
		if need := have + max(have, size); len(r.buf) < need {
			r.buf = make([]byte, need+size/4)
		}
		r.unread = r.buf[:copy(r.buf, r.unread)]
	}
	var n int
	n, r.err = r.src.Read(r.unread[have : have+size])
	r.unread, r.next = r.unread[:have+n], min(2*r.next, r.most)
}

// Skip consumes n bytes, or all that is left with io.EOF.
func (r *Reader) Skip(n int64) error {
	for n > int64(len(r.unread)) {
		n -= int64(len(r.unread))
		r.offset += int64(len(r.unread))
		r.unread = r.buf[:0]
		if r.err != nil {
			return r.err
		}
		if s, ok := r.src.(*Section); ok && n > int64(r.least) {
			jump := max(0, min(n, s.end-s.Offset))
			s.Offset, r.offset, n, r.next = s.Offset+jump, r.offset+jump, n-jump, r.least
		}
		r.fill(1)
	}
	r.unread, r.offset = r.unread[n:], r.offset+n
	return nil
}

// SkipTo is Skip as far as an offset, which must not be behind.
func (r *Reader) SkipTo(offset int64) error {
	if offset < r.offset {
		return errors.New("it is damaged: an offset points backwards")
	}
	return r.Skip(offset - r.offset)
}

// Drain consumes what is left.
func (r *Reader) Drain() error {
	if err := r.Skip(math.MaxInt64); err != io.EOF {
		return err
	}
	return nil
}

func (r *Reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil && len(p) >= r.next { // The buffer would only add a copy.
		var n int
		n, r.err = r.src.Read(p)
		r.offset += int64(n)
		return n, r.err
	}
	data, err := r.Peek(1)
	n := copy(p, data)
	r.unread, r.offset = r.unread[n:], r.offset+int64(n)
	return n, err
}

// ReadByte lets decoders read without a buffer of their own.
func (r *Reader) ReadByte() (byte, error) {
	var b [1]byte
	_, err := r.Read(b[:])
	return b[0], err
}

// FromBytes reads data in place.
func FromBytes(data []byte) *Reader { return FromBytesAt(data, 0) }

// FromBytesAt reads in place data that starts at an offset of something larger.
func FromBytesAt(data []byte, offset int64) *Reader {
	return &Reader{unread: data, offset: offset, err: io.EOF}
}
