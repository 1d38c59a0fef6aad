package parquet

import (
	"bytes"
	"errors"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// markNulls notes what a file's statistics say of a column's nulls.
func (f *footer) markNulls(s *shards.Scan, l *leaf, column int) (err error) {
	var mayHaveNulls bool
	l.AllNull = true
	for group, stored := range f.Metadata().RowGroups {
		chunk := &stored.Columns[column].MetaData
		stats := &chunk.Statistics
		// A count of 0 may be none at all.
		uncounted := stats.NullCount == 0 && stats.MinValue == nil && stats.Min == nil
		mayHaveNulls = mayHaveNulls || stats.NullCount > 0 || uncounted
		l.HasNulls = l.HasNulls || stats.NullCount > 0
		switch {
		case l.Untyped || stored.NumRows == 0 || stats.NullCount == chunk.NumValues:
		case l.AllNull && uncounted && l.defined > 0:
			if l.AllNull, err = f.pagesAreNull(s, group, column); err != nil {
				return err
			}
		default:
			l.AllNull = false
		}
	}
	l.Nullable = l.Nullable && mayHaveNulls
	return nil
}

var errHasValue = errors.New("a page has a value")

// pagesAreNull reads a column that has no statistics, if it is small enough to hold nothing but nulls.
func (f *footer) pagesAreNull(s *shards.Scan, group, column int) (bool, error) {
	const headers = 1 << 10
	chunk, stored := f.chunk(group, column)
	meta := &stored.MetaData
	if max(meta.TotalUncompressedSize, meta.TotalCompressedSize) > headers+meta.NumValues/2 {
		return false, nil
	}
	start, end := chunkRange(meta)
	p := piece{pages: span{start, end}, stored: make([]byte, end-start)}
	if err := p.fetch(s.Ctx, s.File); err != nil {
		return false, err
	}
	pages := chunk.PagesFrom(shifted{bytes.NewReader(p.stored), start})
	defer pages.Close()
	err := eachHeader(stream.FromBytes(p.stored), end-start, func(_ int64, h *format.PageHeader) error {
		if isNullPage(h) || h.Type == format.DictionaryPage {
			return nil
		} else if h.Type != format.DataPage {
			return errHasValue
		}
		page, err := pages.ReadPage()
		if err == nil && page.NumNulls() < page.NumValues() {
			err = errHasValue
		}
		pq.Release(page)
		return err
	})
	return err == nil, nil // Damage fails the rows, if the column is used.
}

// isNullPage recognizes a page of version 2 that has only levels. Some writers call its empty rest
// compressed, which Snappy refuses, so such pages are kept from parquet-go.
func isNullPage(h *format.PageHeader) bool {
	return h.Type == format.DataPageV2 && h.DataPageHeaderV2.V.NumNulls == h.DataPageHeaderV2.V.NumValues
}

// readNulls is readPage for such a page, header included.
func (v *values) readNulls(stored []byte, row, rows int64) (int64, error) {
	s := &sieve{values: v, row: row, wanted: rows}
	err := walk(stream.FromBytes(stored), span{0, int64(len(stored))}, func(in *stream.Reader, h *format.PageHeader) error {
		return readContent(in, h, format.Uncompressed, func(c content) error {
			repeats, defines, err := s.readLevels(c, h)
			if err != nil {
				return err
			}
			return s.take(repeats, defines, func(*values) (uint64, error) { return 0, errDamaged })
		})
	})
	return s.row, err
}
