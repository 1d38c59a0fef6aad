package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// chunkReader decodes the pages of one column chunk in turn, many values at a time. parquet-go's own reader
// makes an object of each value, and holds a page three times over.
type chunkReader struct {
	*leaf
	file  *dataFile
	codec format.CompressionCodec
	// chunk starts with the dictionary, if there is one.
	chunk      span
	valueBytes int64

	in    *stream.Reader
	pages span // that are unread
	// lazy means that pages are read as they are needed, and not all at once.
	lazy bool

	dictionary *dictionary
	borrowed   bool // the dictionary is not the reader's to release
	warm       bool // the dictionary is in the processor's cache
	// placed has the span in placedIn of each string of the dictionary, or else a size of 0.
	placed   []record.Span
	placedIn *vector

	// What is left of the current page. Its values are in indexes if it uses the dictionary.
	levels
	indexed bool
	indexes []int32
	plain   plainValues

	// These keep the memory of the pages.
	stored       []byte
	levelMemory  []byte
	allIndexes   []byte
	decompressed []byte
}

func (f *dataFile) newChunkReader(l *leaf, p *piece) *chunkReader {
	chunk := p.Dictionary
	if chunk.size() == 0 {
		chunk = span{p.Dictionary.Start, p.Pages.End}
	}
	return &chunkReader{leaf: l, file: f, codec: p.Codec, chunk: chunk, valueBytes: p.ValueBytes, in: f.open(p.Pages), pages: p.Pages, lazy: true}
}

// readAhead reads all the pages at once.
func (r *chunkReader) readAhead() (err error) {
	r.lazy = false
	r.in, r.stored, err = r.file.readSpan(r.pages)
	return err
}

func (r *chunkReader) release() {
	r.dropDictionary()
	buffers.Put(r.allIndexes)
	buffers.Put(r.decompressed)
	buffers.Put(r.stored)
	buffers.Put(r.levelMemory)
	r.allIndexes, r.decompressed, r.stored, r.levelMemory = nil, nil, nil, nil
}

// size is about the memory that it holds.
func (r *chunkReader) size() int64 {
	size := r.in.Size() + int64(cap(r.levelMemory)+cap(r.allIndexes)+cap(r.decompressed))
	if r.dictionary != nil {
		size += r.dictionary.size()
	}
	return size
}

// guard turns into errDamaged what damage leads to: an early end, or a panic, since parquet-go trusts lengths.
func guard(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%w: %v", errDamaged, r)
	} else if (errors.Is(*err, io.EOF) || errors.Is(*err, io.ErrUnexpectedEOF)) && !stream.IsFault(*err) {
		*err = errDamaged
	}
}

// readRows returns the next rows, after passing over skip.
func (r *chunkReader) readRows(skip, rows int) (_ *values, err error) {
	defer guard(&err)
	if err := r.advance(nil, skip); err != nil {
		return nil, err
	}
	if int64(rows)*bytesPerValue > find.MaxSample {
		return nil, find.TooLarge("a block of it", int64(rows)*bytesPerValue)
	}
	v := newValues(r.leaf, rows)
	if r.Kind != record.Tensor { // Growing to the size of a dozen images would copy them several times.
		expected := min(r.valueBytes, 2*largestBlock) * int64(rows)
		v.content = buffers.Get(int(min(expected+expected/16, 2*largestBlock)))
	}
	if err := r.advance(v, rows); err != nil {
		return nil, err
	}
	v.finish()
	return v, nil
}

// advance goes to the start of a row, and adds what it passes to v unless that is nil. A list may go on in the
// next page, as old writers allow.
func (r *chunkReader) advance(v *values, rows int) error {
	for {
		head, started := r.cutRows(rows)
		rows -= started
		if err := r.consume(v, head); err != nil {
			return err
		}
		switch {
		case r.count > 0 || rows == 0 && (r.Depth == 0 || r.pages.size() == 0):
			return nil
		case r.pages.size() == 0:
			return errors.New("it has fewer rows than the footer promises")
		}
		h, err := r.nextHeader()
		switch {
		case err != nil:
		case h.Type == format.DictionaryPage:
			r.dropDictionary()
			r.dictionary, err = r.readDictionary(r.in, h)
		case !h.isData():
		case v == nil && r.Depth == 0 && h.count() <= rows:
			rows -= h.count()
		default:
			err = r.openPage(h)
		}
		if err != nil {
			return err
		}
	}
}

func (r *chunkReader) nextHeader() (*header, error) {
	if err := r.in.SkipTo(r.pages.Start); err != nil {
		return nil, err
	}
	h, err := readHeader(r.in, r.pages.End)
	if err == nil {
		r.pages.Start = h.body.End
	}
	return h, err
}

func (r *chunkReader) consume(v *values, head levels) (err error) {
	present := head.present(r.leaf)
	var first int
	if v != nil {
		first = v.count
		if err := v.addLevels(head, present); err != nil {
			return err
		}
		if size := int64(v.count) * bytesPerValue; size > find.MaxSample {
			return find.TooLarge("a block of it", size)
		}
	}
	switch {
	case present == 0:
	case r.indexed && present > len(r.indexes) || r.Untyped:
		return errDamaged
	case r.indexed:
		if v != nil {
			err = r.lookUp(&v.vector, r.indexes[:present])
		}
		r.indexes = r.indexes[present:]
	case v == nil:
		err = r.plain.skip(present)
	default:
		err = r.plain.read(&v.vector, present)
	}
	if v != nil && err == nil {
		v.spread(first)
	}
	return err
}

// lastGroup is how far a page's bit-packed levels or indexes may go past its count.
const lastGroup = 8

// roomForLevels gives memory for those of a page, which lasts until the next call.
func (r *chunkReader) roomForLevels(h *header) levels {
	if r.Defined == 0 {
		return levels{}
	}
	defines := h.count() + lastGroup
	repeats := defines * min(r.Depth, 1)
	r.levelMemory = buffers.Extend(r.levelMemory[:0], repeats+defines)
	return levels{repeats: r.levelMemory[:0:repeats], defines: r.levelMemory[repeats:repeats]}
}

// openPage makes a data page the current one.
func (r *chunkReader) openPage(h *header) error {
	large, err := r.largePage(h)
	if err != nil {
		return err
	}
	var stored, content []byte
	encoding := h.encoding()
	if large == nil {
		stored, content, err = r.readWhole(r.in, h)
		r.plain = plainValues{leaf: r.leaf, in: stream.FromBytes(content), end: int64(len(content))}
	} else {
		stored, err = take(r.in, h.levelsSize())
		r.plain = plainValues{leaf: r.leaf, in: r.file.openLarge(large), end: large.Size, marks: large.Marks}
	}
	if err != nil {
		return err
	}
	if r.levels, err = r.readLevels(h.levelsFrom(stored, r.plain.in), h, r.roomForLevels(h)); err != nil {
		return err
	}
	r.indexed = usesDictionary(encoding)
	present := r.present(r.leaf)
	if present == 0 {
		return nil
	}
	if !r.indexed {
		r.dropDictionary() // Writers give up on it for good.
		if large != nil || r.isPlain(encoding) {
			return nil
		}
	}
	rest, err := take(r.plain.in, int(r.plain.end-r.plain.in.Offset()))
	if err != nil {
		return err
	}
	if r.indexed {
		r.allIndexes = buffers.Extend(r.allIndexes[:0], 4*(r.count+lastGroup))
		r.indexes, err = new(rle.DictionaryEncoding).DecodeInt32(view[int32](r.allIndexes), rest)
		return err
	}
	content, err = r.toPlain(encoding, rest, present)
	r.plain = plainValues{leaf: r.leaf, in: stream.FromBytes(content), end: int64(len(content))}
	return err
}
