package ipc

import (
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// content is a buffer as one column reads it: decompressed, with the part that was asked for last.
type content struct {
	buffer
	reader *BlockReader
	length int64
	window []byte
	at     int64 // of the window
}

func (r *BlockReader) contentOf(b buffer) *content {
	c := &content{buffer: b, reader: r, length: b.size()}
	if b.codec == uncompressed || b.size() == 0 {
		return c
	}
	var prefix [8]byte
	require(b.size() >= int64(len(prefix)), "a compressed buffer has no length")
	r.readInto(prefix[:], b.Start)
	c.Start += int64(len(prefix))
	if c.length = intAt(prefix[:], 0, 8); c.length == -1 {
		c.codec, c.length = uncompressed, c.size()
	}
	const mostExpansion = 1 << 16 // No codec reaches it.
	require(c.length >= 0 && c.length/mostExpansion <= c.size(), "a compressed buffer has an impossible length")
	return c
}

func (c *content) check(s Span) {
	require(s.Start >= 0 && s.Start <= s.End && s.End <= c.length, "a value lies outside its buffer")
}

// get returns bytes that last until the next call. A caller that comes back gets ever more at once, and one that
// goes backwards, as the reader of a dictionary does, all that there is.
func (c *content) get(s Span) []byte {
	const leastMore = 1 << 20
	if c.check(s); s.size() == 0 {
		return nil
	}
	if s.Start < c.at || s.End > c.at+int64(len(c.window)) {
		fetched := s
		switch {
		case c.window == nil:
		case s.Start < c.at && c.length <= find.MaxSample:
			fetched = Span{0, c.length}
		default:
			fetched.End = min(s.End+min(max(2*int64(len(c.window)), leastMore), mostPacked), c.length)
		}
		checkSize(s.size())
		c.window, c.at = buffers.Extend(c.window[:0], int(fetched.size())), fetched.Start
		c.readInto(c.window, c.at)
	}
	return c.window[s.Start-c.at : s.End-c.at : s.End-c.at]
}

func checkSize(size int64) {
	if size > find.MaxSample {
		must(find.TooLarge("a block of it", size))
	}
}

func (c *content) readInto(p []byte, offset int64) {
	if c.codec == uncompressed {
		c.reader.readInto(p, c.Start+offset)
		return
	}
	err := c.decompress(p, offset)
	if err != nil && !stream.IsFault(err) {
		err = fmt.Errorf("%w: a buffer cannot be decompressed: %v", errDamaged, err)
	}
	must(err)
}

var (
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdReaders = sync.Pool{New: func() any {
		// The options are valid, and with a concurrency of 1 it needs no Close.
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		return d
	}}
)

// decompress holds no more of the buffer than it is asked for.
func (c *content) decompress(p []byte, offset int64) error {
	const piece = 1 << 20
	stored := stream.FromRange(c.reader.ctx, c.reader.Data, c.Start, c.End, int(min(piece, c.size()+1)))
	if data, ok := c.reader.inMemory(c.Span); ok {
		stored = stream.FromBytes(data)
	}
	var plain io.Reader
	if c.codec == lz4Frame {
		d := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(d)
		defer d.Reset(nil)
		d.Reset(stored)
		plain = d
	} else {
		d := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(d)
		if err := d.Reset(stored); err != nil {
			return err
		}
		plain = d
	}
	if _, err := io.CopyN(io.Discard, plain, offset); err != nil {
		return err
	}
	if _, err := io.ReadFull(plain, p); err != nil || offset+int64(len(p)) < c.length {
		return err
	}
	// Any checksum comes last.
	if n, err := plain.Read(make([]byte, 1)); n > 0 || err != io.EOF {
		return fmt.Errorf("it does not end where it should (%w)", err)
	}
	return nil
}

// collector gathers ranges of buffers. It copies none while they follow each other, since one range may be used in place.
type collector struct {
	data    []byte
	from    *content
	pending Span
}

func (c *collector) size() int64 { return int64(len(c.data)) + c.pending.size() }

func (c *collector) add(from *content, s Span) {
	from.check(s)
	checkSize(c.size() + s.size())
	switch {
	case s.size() == 0:
	case from == c.from && s.Start == c.pending.End:
		c.pending.End = s.End
	default:
		c.flush()
		c.from, c.pending = from, s
	}
}

// extend adds n bytes for the caller to fill.
func (c *collector) extend(n int64) []byte {
	c.flush()
	checkSize(c.size() + n)
	c.data = buffers.Extend(c.data, int(n))
	return c.data[int64(len(c.data))-n:]
}

// worthItsOwnRead is the size from which a range goes straight to its place, or stays in a mapping.
const worthItsOwnRead = 64 << 10

func (c *collector) flush() {
	from, s := c.from, c.pending
	c.from, c.pending = nil, Span{}
	switch {
	case from == nil:
	case from.window == nil && s.size() >= worthItsOwnRead:
		from.readInto(c.extend(s.size()), s.Start)
	default:
		c.data = buffers.Append(c.data, from.get(s))
	}
}

// finish returns the bytes, which lie in the view if that is in use.
func (c *collector) finish(mapping *Mapping, alignment int64) ([]byte, View) {
	if mapping != nil && len(c.data) == 0 && c.pending.size() >= worthItsOwnRead && c.from.codec == uncompressed {
		if s := (Span{c.from.Start + c.pending.Start, c.from.Start + c.pending.End}); s.Start%alignment == 0 {
			return mapping.data[s.Start:s.End:s.End], View{mapping, s}
		}
	}
	c.flush()
	return c.data, View{}
}
