package parquet

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/snappy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// sieve takes some rows of strings or bytes out of pages that stream past it. pyarrow puts 1,024 values
// in a page however large they are, and parquet-go holds a page three times over to decode it.
type sieve struct {
	*values
	codec format.CompressionCodec
	// row is the last that was met, counted from the first of those wanted.
	row, wanted int64
	// entries lists, for each entry of the dictionary, the values that stand for it.
	entries map[int32][]int
}

// errEnough ends a walk over pages.
var errEnough = errors.New("no more pages are needed")

// sift reads a piece into v, through a Reader that open makes at the start of the file. It may fail with errWholePage.
func sift(v *values, open func() *stream.Reader, chunk *format.ColumnMetaData, p *piece, rows int64) (err error) {
	defer func() { // parquet-go trusts the lengths of runs.
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", errDamaged, r)
		}
	}()
	s := &sieve{values: v, codec: chunk.Codec, row: -p.skip - 1, wanted: rows, entries: map[int32][]int{}}
	err = walk(open(), p.pages, s.dataPage)
	if err == nil {
		err = v.hasRows(rows)
	}
	if start, end := chunkRange(chunk); err == nil && len(s.entries) > 0 {
		err = walk(open(), span{start, end}, s.dictionaryPage)
	}
	switch {
	case errors.Is(err, snappy.ErrFarCopy):
		return errWholePage
	case errors.Is(err, io.EOF) && !stream.IsFault(err):
		return errDamaged
	}
	return err
}

func walk(in *stream.Reader, pages span, visit func(*stream.Reader, *format.PageHeader) error) error {
	err := in.Skip(pages.start)
	if err == nil {
		err = eachHeader(in, pages.end, func(_ int64, h *format.PageHeader) error { return visit(in, h) })
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *sieve) dataPage(in *stream.Reader, h *format.PageHeader) error {
	encoding := h.DataPageHeader.V.Encoding
	if h.Type == format.DataPageV2 {
		encoding = h.DataPageHeaderV2.V.Encoding
	} else if h.Type != format.DataPage {
		return nil
	}
	if encoding != format.Plain && !usesDictionary(encoding) {
		return errWholePage
	}
	err := readContent(in, h, s.codec, func(c content) error {
		repeats, defines, err := s.readLevels(c, h)
		if err != nil {
			return err
		}
		next := c.nextValue
		if usesDictionary(encoding) {
			if next, err = s.indexes(c); err != nil {
				return err
			}
		}
		return s.take(repeats, defines, next)
	})
	if err == nil && s.row >= s.wanted {
		return errEnough
	}
	return err
}

func (s *sieve) readLevels(c content, h *format.PageHeader) (repeats, defines []uint8, err error) {
	v1, v2 := &h.DataPageHeader.V, &h.DataPageHeaderV2.V
	read := func(most uint8, encoding format.Encoding, sizeInV2 int32) ([]uint8, error) {
		count, size := int(max(v1.NumValues, v2.NumValues, 0)), int64(sizeInV2)
		if h.Type == format.DataPage && most > 0 {
			if encoding != format.RLE {
				return nil, errWholePage
			}
			if size, err = c.length(); err != nil {
				return nil, err
			}
		}
		return c.levels(size, count, most)
	}
	if repeats, err = read(uint8(s.Depth), v1.RepetitionLevelEncoding, v2.RepetitionLevelsByteLength); err == nil {
		defines, err = read(s.defined, v1.DefinitionLevelEncoding, v2.DefinitionLevelsByteLength)
	}
	return repeats, defines, err
}

// nextValue passes over a value if v is nil. Otherwise it returns the value's bits in v.
type nextValue func(v *values) (bits uint64, err error)

func (s *sieve) take(repeats, defines []uint8, next nextValue) (err error) {
	for i := range repeats {
		if repeats[i] == 0 {
			s.row++
		}
		var into *values
		if s.row >= s.wanted {
			break
		} else if s.row >= 0 {
			into = s.values
		}
		var bits uint64
		if defines[i] >= s.defined {
			if bits, err = next(into); err != nil {
				return err
			}
		}
		if into != nil {
			s.push(repeats[i], defines[i], bits)
		}
	}
	return s.withinLimit()
}

func (c content) nextValue(v *values) (bits uint64, err error) {
	n, err := c.length()
	switch {
	case err != nil:
		return 0, err
	case v == nil:
		return 0, c.Skip(n)
	case n <= c.size && int64(len(v.data))+n > find.MaxSample:
		return 0, find.TooLarge("a block of it", int64(len(v.data))+n)
	}
	bits = uint64(len(v.data))<<32 | uint64(n)
	v.data, err = c.appendTo(v.data, n)
	return bits, err
}

// indexes reads a page that refers to the dictionary. Its values get their bits from dictionaryPage.
func (s *sieve) indexes(c content) (nextValue, error) {
	stored, err := c.appendTo(nil, c.size-c.Offset())
	if err != nil {
		return nil, err
	}
	indexes, err := new(rle.DictionaryEncoding).DecodeInt32(nil, stored)
	return func(v *values) (uint64, error) {
		if len(indexes) == 0 || indexes[0] < 0 {
			return 0, errDamaged
		}
		if v != nil {
			s.entries[indexes[0]] = append(s.entries[indexes[0]], len(v.bits))
		}
		indexes = indexes[1:]
		return 0, nil
	}, err
}

func (s *sieve) dictionaryPage(in *stream.Reader, h *format.PageHeader) error {
	last := slices.Max(slices.Collect(maps.Keys(s.entries)))
	if h.Type != format.DictionaryPage || last >= h.DictionaryPageHeader.V.NumValues {
		return errDamaged
	}
	err := readContent(in, h, s.codec, func(c content) error {
		for entry := range last + 1 {
			users, into := s.entries[entry], s.values
			if users == nil {
				into = nil
			}
			bits, err := c.nextValue(into)
			if err != nil {
				return err
			}
			for _, i := range users {
				s.bits[i] = bits
			}
		}
		return nil
	})
	if err == nil {
		return errEnough
	}
	return err
}
