package parquet

import (
	"bytes"
	"errors"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// page locates a data page.
type page struct {
	offset int64
	// row counts the group's rows that start before it.
	row int64
	// partial means that it starts with the end of a row, as old writers allow.
	partial bool
	// plain means that it is known not to need the dictionary.
	plain bool
}

// findPages lists the data pages of a column chunk. In is the file, and has not passed the chunk if chunks are in order.
func (f *footer) findPages(file *dataFile, in *stream.Reader, group, column int) (_ []page, err error) {
	defer guard(&err)
	stored := f.chunk(group, column)
	pages, err := f.listedPages(file, group, column)
	if err == nil && pages == nil {
		r := file.newChunkReader(&f.leaves[column], new(locate(stored, nil, 0, 0)))
		defer r.release()
		if in.Offset() <= r.pages.Start {
			r.in = in
		}
		pages, err = r.walkPages()
	}
	if err == nil && !inOrder(pages, chunkRange(stored), f.Metadata().RowGroups[group].NumRows) {
		err = errors.New("its pages do not add up")
	}
	return pages, err
}

func inOrder(pages []page, chunk span, rows int64) bool {
	last := page{offset: chunk.Start}
	for _, p := range append(slices.Clone(pages), page{offset: chunk.End, row: rows}) {
		if p.offset < last.offset || p.row < last.row {
			return false
		}
		last = p
	}
	return len(pages) > 0 && pages[0].row == 0
}

// listedPages returns nil if the file has no offset index.
func (f *footer) listedPages(file *dataFile, group, column int) (pages []page, err error) {
	stored := &f.Metadata().RowGroups[group].Columns[column]
	if stored.OffsetIndexOffset <= 0 || stored.OffsetIndexLength <= 0 || int64(stored.OffsetIndexLength) > f.Size() {
		return nil, nil
	}
	listed, err := f.RowGroups()[group].ColumnChunks()[column].(*pq.FileColumnChunk).OffsetIndexFrom(readerAt{file.ctx, file.data})
	if err != nil {
		return nil, err
	}
	// Writers use the dictionary until it is full, and count the pages for which they did.
	indexed := listed.NumPages()
	if counts := stored.MetaData.EncodingStats; len(counts) > 0 {
		indexed = 0
		for _, c := range counts {
			if c.PageType != format.DictionaryPage && usesDictionary(c.Encoding) {
				indexed += int(c.Count)
			}
		}
	}
	for i := range listed.NumPages() {
		pages = append(pages, page{offset: listed.Offset(i), row: listed.FirstRowIndex(i), plain: i >= indexed})
	}
	return pages, nil
}

func (r *chunkReader) walkPages() (pages []page, err error) {
	for row := int64(0); r.pages.size() > 0; {
		h, err := r.nextHeader()
		if err != nil {
			return nil, err
		} else if !h.isData() {
			continue
		}
		p, rows := page{offset: h.offset, row: row, plain: !usesDictionary(h.encoding())}, h.count()
		countRows := func(content pageStream) error {
			all, err := r.readLevels(content.levels, h, r.roomForLevels(h))
			repeats := all.repeats
			rows, p.partial = bytes.Count(repeats, []byte{0}), len(repeats) > 0 && repeats[0] != 0
			return err
		}
		switch {
		case h.Type == format.DataPageV2:
			rows = int(h.DataPageHeaderV2.V.NumRows)
		case r.Depth == 0:
		case h.UncompressedPageSize > largePageSize:
			err = r.streamPage(h, countRows)
		default:
			err = r.wholePage(r.in, h, countRows)
		}
		if err != nil {
			return nil, err
		}
		pages, row = append(pages, p), row+int64(rows)
	}
	return pages, nil
}

// indexLargePages looks for them among the pages of a chunk, and its dictionary. It returns their offsets.
func (f *dataFile) indexLargePages(l *leaf, chunk *format.ColumnMetaData, pages []page) (offsets []int64, err error) {
	r := f.newChunkReader(l, new(locate(chunk, nil, 0, 0)))
	defer r.release()
	start := r.pages.Start
	for _, p := range append(slices.Clone(pages), page{offset: r.pages.End}) {
		if decodedSize(chunk, p.offset-start) > largePageSize/2 {
			h, err := readHeader(f.open(span{start, p.offset}), p.offset)
			if err == nil {
				_, err = r.largePage(h)
			}
			if stream.IsFault(err) {
				return nil, err
			} else if f.large[start] != nil { // Damage fails the rows, if the column is used.
				offsets = append(offsets, start)
			}
		}
		start = p.offset
	}
	return offsets, nil
}
