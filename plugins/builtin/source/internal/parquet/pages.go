package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// page locates a data page.
type page struct {
	Offset int64 `json:"offset"`
	// Row counts the group's rows that start before it.
	Row int64 `json:"row"`
	// Partial means that it starts with the end of a row, as old writers allow.
	Partial bool `json:"partial,omitzero"`
	// Plain means that it is known not to need the dictionary.
	Plain bool `json:"plain,omitzero"`
}

func (f *footer) chunk(group, column int) (*pq.FileColumnChunk, *format.ColumnChunk) {
	return f.RowGroups()[group].ColumnChunks()[column].(*pq.FileColumnChunk), &f.Metadata().RowGroups[group].Columns[column]
}

// findPages lists every column's pages. parquet-go, given no offset index, would reach a row by
// decoding all before it.
func (f *footer) findPages(s *shards.Scan, group int) ([][]page, error) {
	all := make([][]page, len(f.leaves))
	rows := f.Metadata().RowGroups[group].NumRows
	for column := range all {
		pages, err := f.listedPages(s, group, column)
		if err == nil && pages == nil {
			pages, err = f.walkPages(s, group, column)
		}
		_, stored := f.chunk(group, column)
		if start, end := chunkRange(&stored.MetaData); err == nil && !inOrder(pages, start, end, rows) {
			err = errors.New("its pages do not add up")
		}
		if err != nil {
			return nil, fmt.Errorf("column %q of row group %d: %w", f.leaves[column].Name, group, err)
		}
		all[column] = pages
	}
	return all, nil
}

func inOrder(pages []page, start, end, rows int64) bool {
	last := page{Offset: start}
	for _, p := range append(slices.Clone(pages), page{Offset: end, Row: rows}) {
		if p.Offset < last.Offset || p.Row < last.Row {
			return false
		}
		last = p
	}
	return len(pages) > 0 && pages[0].Row == 0
}

// listedPages returns nil if the file has no offset index.
func (f *footer) listedPages(s *shards.Scan, group, column int) (pages []page, err error) {
	chunk, stored := f.chunk(group, column)
	if stored.OffsetIndexOffset <= 0 || stored.OffsetIndexLength <= 0 || int64(stored.OffsetIndexLength) > f.Size() {
		return nil, nil
	}
	listed, err := chunk.OffsetIndexFrom(readerAt{s.Ctx, s.File})
	if err != nil {
		return nil, err
	}
	for i := range listed.NumPages() {
		pages = append(pages, page{Offset: listed.Offset(i), Row: listed.FirstRowIndex(i)})
	}
	return pages, nil
}

func (f *footer) walkPages(s *shards.Scan, group, column int) (pages []page, err error) {
	chunk, stored := f.chunk(group, column)
	start, end := chunkRange(&stored.MetaData)
	in := s.In
	if start < in.Offset() {
		in = stream.FromFile(s.Ctx, s.File, false)
	}
	if err := in.Skip(start - in.Offset()); err != nil {
		return nil, err
	}
	decoded := chunk.PagesFrom(readerAt{s.Ctx, s.File})
	defer decoded.Close()
	var row int64
	err = eachHeader(in, end, func(offset int64, h *format.PageHeader) error {
		p, rows, encoding := page{Offset: offset, Row: row}, int64(h.DataPageHeader.V.NumValues), h.DataPageHeader.V.Encoding
		switch {
		case h.Type == format.DataPageV2:
			rows, encoding = int64(h.DataPageHeaderV2.V.NumRows), h.DataPageHeaderV2.V.Encoding
		case h.Type != format.DataPage:
			return nil
		case f.leaves[column].Depth > 0: // Only its levels say how many rows it holds.
			content, err := decoded.ReadPage()
			if err != nil {
				return err
			}
			levels := content.RepetitionLevels()
			rows, p.Partial = int64(bytes.Count(levels, []byte{0})), len(levels) > 0 && levels[0] != 0
			pq.Release(content)
		}
		p.Plain = !usesDictionary(encoding)
		pages, row = append(pages, p), row+rows
		return nil
	})
	return pages, err
}

func usesDictionary(e format.Encoding) bool {
	return e == format.RLEDictionary || e == format.PlainDictionary //nolint:staticcheck // Old files use it.
}

// eachHeader walks the pages up to end, and refuses any that would take too much memory to decode.
// visit may read from in, as far as the end of its page.
func eachHeader(in *stream.Reader, end int64, visit func(offset int64, h *format.PageHeader) error) error {
	headers := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(in))
	for offset := in.Offset(); offset < end; offset = in.Offset() {
		var h format.PageHeader
		if err := headers.Decode(&h); err != nil {
			return fmt.Errorf("a page's header is damaged: %w", err)
		}
		values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues)
		if size := max(int64(h.UncompressedPageSize), int64(values)*bytesPerValue); size > find.MaxSample {
			return find.TooLarge("a page", size)
		}
		next := in.Offset() + int64(h.CompressedPageSize)
		if h.CompressedPageSize < 0 || next > end {
			return io.ErrUnexpectedEOF
		}
		if err := visit(offset, &h); err != nil {
			return err
		}
		if err := in.Skip(next - in.Offset()); err != nil {
			return err
		}
	}
	return nil
}
