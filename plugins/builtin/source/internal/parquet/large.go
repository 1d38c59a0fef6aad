package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sort"
	"sync"

	library "github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/snappy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// A page that decodes to more than largePageSize is read in runs of about runSize. pyarrow puts 1,024 values
// in a page however large they are, and each of its many segments would otherwise decode it from the start.
const (
	largePageSize = 16 << 20
	runSize       = 1 << 20
)

// largePage lets a reader start anywhere in a page's content, whose values are plain unless they are indexes.
type largePage struct {
	Size int64 `json:"size"`
	// Points bound runs of Snappy that can be decoded alone. With none, the content lies as it is at Start.
	Points []snappy.Point `json:"points,omitzero"`
	Start  int64          `json:"start,omitzero"`
	// Copied means that the runs are among the file's copies, since the page itself has none.
	Copied bool   `json:"copied,omitzero"`
	Marks  []mark `json:"marks,omitzero"`
	// Fault fails the rows of a damaged page.
	Fault string `json:"fault,omitzero"`
}

// largePage returns nil for a page that is to be decoded whole.
func (r *chunkReader) largePage(h *header) (x *largePage, err error) {
	f := r.file
	if h.UncompressedPageSize <= largePageSize {
		return nil, nil
	}
	if f.addCopy != nil {
		f.indexing.Lock()
		defer f.indexing.Unlock()
	}
	if x = f.large[h.offset]; x == nil && f.addCopy != nil {
		x = new(largePage)
		if err := r.indexPage(x, h); stream.IsFault(err) {
			return nil, err
		} else if err != nil {
			x = &largePage{Fault: err.Error()}
		}
		f.large[h.offset] = x
	}
	if x != nil && x.Fault != "" {
		return nil, errors.New(x.Fault)
	}
	return x, nil
}

// whole lets one large page at a time into memory, of those whose codec or encoding has no stream.
var whole sync.Mutex

// indexPage goes through a page once.
func (r *chunkReader) indexPage(x *largePage, h *header) (err error) {
	defer guard(&err)
	encoding, codec := h.encoding(), r.codecOf(h)
	recode := !r.isPlain(encoding) && !usesDictionary(encoding)
	if recode || !slices.Contains(streamedCodecs, codec) {
		whole.Lock()
		defer whole.Unlock()
	}
	return r.streamPage(h, func(p pageStream) error {
		*x = largePage{Start: h.body.Start + int64(h.levelsSize()), Size: int64(h.UncompressedPageSize) - int64(h.levelsSize())}
		x.Copied = recode || codec != format.Uncompressed && p.snappy == nil
		copier := &runWriter{page: x, add: r.file.addCopy}
		content := p.content
		if recode {
			plain, err := r.recode(h, p)
			if err != nil {
				return err
			}
			x.Size, content = int64(len(plain)), stream.FromBytes(plain)
		}
		if x.Copied {
			content = stream.NewReader(io.TeeReader(content, copier))
		}
		if err := r.findMarks(x, h, p.levels, content); err != nil {
			return err
		}
		if err := errors.Join(content.Drain(), p.verify()); err != nil {
			return err
		}
		if content.Offset() != x.Size {
			return errDamaged
		}
		if x.Copied {
			return copier.finish()
		} else if p.snappy != nil {
			x.Points = p.snappy.Points(x.Start, runSize)
		}
		return nil
	})
}

// recode returns a page's content with its values in the plain encoding.
func (r *chunkReader) recode(h *header, p pageStream) ([]byte, error) {
	content, err := take(p.content, int(h.UncompressedPageSize)-h.levelsSize())
	if err != nil {
		return nil, err
	}
	rest, from := stream.FromBytes(content), p.levels.Ahead()
	if h.Type == format.DataPage {
		from = rest
	}
	all, err := r.readLevels(from, h, levels{})
	if err != nil {
		return nil, err
	}
	plain, err := r.toPlain(h.encoding(), content[rest.Offset():], all.present(r.leaf))
	return slices.Concat(content[:rest.Offset()], plain), err
}

// findMarks notes a value in each run, if values differ in size.
func (r *chunkReader) findMarks(x *largePage, h *header, levelsOfV2, content *stream.Reader) error {
	if r.storedSize() > 0 || usesDictionary(h.encoding()) {
		return nil
	}
	present := h.count()
	if from := content; h.isData() {
		if h.Type == format.DataPageV2 {
			from = levelsOfV2
		}
		all, err := r.readLevels(from, h, levels{})
		if err != nil {
			return err
		}
		present = all.present(r.leaf)
	}
	values := plainValues{leaf: r.leaf, in: content, end: x.Size}
	for last := int64(0); values.next < present; {
		if content.Offset()-last >= runSize/2 {
			last = content.Offset()
			x.Marks = append(x.Marks, mark{values.next, last})
		}
		if err := values.skip(1); err != nil {
			return err
		}
	}
	return nil
}

// runWriter compresses a page's content again, in runs.
type runWriter struct {
	page *largePage
	// add stores bytes right after the last, and returns their offset.
	add             func([]byte) (int64, error)
	pending, packed []byte
	end             snappy.Point
}

func (w *runWriter) Write(content []byte) (n int, err error) {
	if w.pending = append(w.pending, content...); len(w.pending) >= runSize {
		err = w.flush()
	}
	return len(content), err
}

func (w *runWriter) flush() error {
	w.packed = library.Encode(w.packed[:cap(w.packed)], w.pending)
	_, prefix := binary.Uvarint(w.packed)
	offset, err := w.add(w.packed[prefix:])
	w.page.Points = append(w.page.Points, snappy.Point{Plain: w.end.Plain, Stored: offset})
	w.end = snappy.Point{Plain: w.end.Plain + int64(len(w.pending)), Stored: offset + int64(len(w.packed)-prefix)}
	w.pending = w.pending[:0]
	return err
}

func (w *runWriter) finish() error {
	err := w.flush()
	w.page.Points = append(w.page.Points, w.end)
	return err
}

// openLarge reads a page's content. What it is made to skip, it does not decode.
func (f *dataFile) openLarge(x *largePage) *stream.Reader {
	piece := 64 << 10
	if x.Points == nil && f.remote {
		piece = runSize
	}
	return stream.FromRange(f.ctx, &pageContent{largePage: x, file: f, run: -1}, 0, x.Size, piece)
}

// pageContent is a largePage as a storage.File, for one goroutine.
type pageContent struct {
	*largePage
	file          *dataFile
	run           int // that is in plain
	packed, plain []byte
}

func (c *pageContent) Info() storage.Info { return storage.Info{Size: c.Size} }

func (c *pageContent) Close() error { return nil }

func (c *pageContent) ReadAt(ctx context.Context, p []byte, offset int64) error {
	if c.Points == nil {
		return c.file.data.ReadAt(ctx, p, c.Start+offset)
	}
	for len(p) > 0 {
		run := sort.Search(len(c.Points), func(i int) bool { return c.Points[i].Plain > offset }) - 1
		if run != c.run {
			if err := c.decode(ctx, c.Points[run], c.Points[run+1]); err != nil {
				return err
			}
			c.run = run
		}
		n := copy(p, c.plain[offset-c.Points[run].Plain:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (c *pageContent) decode(ctx context.Context, from, to snappy.Point) (err error) {
	c.packed = binary.AppendUvarint(c.packed[:0], uint64(to.Plain-from.Plain))
	prefix, size := len(c.packed), int(to.Stored-from.Stored)
	c.packed = slices.Grow(c.packed, size)[:prefix+size]
	if c.Copied {
		_, err = c.file.copies.ReadAt(c.packed[prefix:], from.Stored)
	} else {
		err = c.file.data.ReadAt(ctx, c.packed[prefix:], from.Stored)
	}
	if err != nil {
		return find.Fault(err)
	}
	if c.plain, err = library.Decode(c.plain[:cap(c.plain)], c.packed); err != nil {
		return find.Fault(storage.ErrChanged) // The run was sound when it was found.
	}
	return nil
}
