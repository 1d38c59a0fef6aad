package ranges

import (
	"cmp"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// farAhead is how far past what has been read a compressed file's records may lie, before its size is found
// out. That may cost a second pass, but a list that goes past the end must not go on for ever.
const farAhead = 64 << 20

// file is the op.RecordFile of a scan. Records go straight to the index, so nobody holds a list of them.
type file struct {
	*shards.Scan
	// in serves the reads. It is In until one goes backwards.
	in   *stream.Reader
	last index.Entry
}

func scan(s *shards.Scan, reader op.FormatReader) ([]byte, error) {
	f := &file{Scan: s, in: s.In}
	header, err := reader.List(s.Ctx, s.Name, f)
	if err != nil {
		return nil, err
	}
	s.Hash(header)
	// The records' bytes have not been seen, so only a sum of the whole file can vouch for a copy.
	s.HoldsContent = true
	size, err := f.Size()
	if err == nil && f.last.End() > size {
		err = pastEnd(s.Count-1, f.last, size)
	}
	return header, err
}

func (f *file) Size() (int64, error) {
	if !f.Packed() {
		return f.File.Info().Size, nil
	}
	err := f.In.Drain()
	return f.In.Offset(), err
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	switch {
	case offset >= f.in.Offset():
		n, err = f.readAhead(p, offset)
	case f.Packed():
		if f.in, err = f.Reopen(); err == nil {
			n, err = f.readAhead(p, offset)
		}
	default:
		f.in = stream.FromFileAt(f.Ctx, f.File, f.Remote, offset)
		n, err = f.readAhead(p, offset)
	}
	f.Hash(p[:n])
	return n, err
}

// readAhead consumes little of what it reads, since formats often look ahead and then go on from within that.
func (f *file) readAhead(p []byte, offset int64) (n int, err error) {
	const piece = 1 << 20
	for n < len(p) && err == nil {
		if err = f.in.SkipTo(offset + int64(n)); err == nil {
			var data []byte
			data, err = f.in.Peek(min(len(p)-n, piece))
			n += copy(p[n:], data)
		}
	}
	if err == io.EOF {
		err = nil
	}
	return n, err
}

func (f *file) Add(offset, length int64) error {
	e := index.Entry{Start: offset, Length: length}
	switch size := f.File.Info().Size; {
	case !f.Packed() && e.End() > size:
		return pastEnd(f.Count, e, size)
	case length > find.MaxSample:
		return find.TooLarge(fmt.Sprint("record ", f.Count), length)
	case f.Packed() && e.End() > max(f.In.Offset(), f.in.Offset())+farAhead:
		if size, err := f.Size(); err != nil || e.End() > size {
			return cmp.Or(err, pastEnd(f.Count, e, size))
		}
	}
	if offset < f.last.Start || e.End() < f.last.End() {
		return fmt.Errorf("the plugin listed record %d at bytes %d to %d, after one at %d to %d; records must come in the order in which they lie",
			f.Count, offset, e.End(), f.last.Start, f.last.End())
	}
	f.last = e
	f.Writer.Add(e)
	if block := f.Blocks[len(f.Blocks)-1]; f.Count-block.First > index.BlockSize {
		return fmt.Errorf("the plugin listed more records than there are bytes: over %d in the 2 MiB around offset %d", index.BlockSize, offset)
	}
	return nil
}

func pastEnd(row int64, e index.Entry, size int64) error {
	return fmt.Errorf("the plugin listed record %d at bytes %d to %d, but there are only %d; the file is cut short, damaged or of another format",
		row, e.Start, e.End(), size)
}
