package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// footer is a file's metadata. It reads nothing once it is made.
type footer struct {
	*pq.File
	leaves []leaf
}

func (f *footer) chunk(group, column int) *format.ColumnMetaData {
	return &f.Metadata().RowGroups[group].Columns[column].MetaData
}

type readerAt struct {
	ctx  context.Context
	file storage.File
}

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return io.ReadFull(stream.NewSection(r.ctx, r.file, offset), p)
}

func readFooter(ctx context.Context, file storage.File) (_ *footer, err error) {
	defer func() { // parquet-go trusts parts of a footer.
		if r := recover(); r != nil {
			err = fmt.Errorf("it is damaged: %v", r)
		}
	}()
	const usualSize = 64 << 10
	f, err := pq.OpenFile(readerAt{ctx, file}, file.Info().Size,
		pq.SkipMagicBytes(true), pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.OptimisticRead(true), pq.ReadBufferSize(usualSize))
	if stream.IsFault(err) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("it is not a Parquet file, or is cut short or encrypted: %w", err)
	}
	leaves, err := leavesOf(f.Metadata().Schema)
	if err != nil {
		return nil, err
	}
	for _, group := range f.Metadata().RowGroups {
		if !isSound(group, len(leaves), f.Size()) {
			return nil, errors.New("its footer is damaged, or describes other files")
		}
	}
	arrowSchema, _ := f.Lookup("ARROW:schema")
	return &footer{f, leaves}, markArrowTypes(leaves, arrowSchema)
}

func isSound(group format.RowGroup, columns int, fileSize int64) bool {
	const mostValues = 1 << 40
	for i := range group.Columns {
		chunk := &group.Columns[i].MetaData
		at := chunkRange(chunk)
		if group.Columns[i].FilePath != "" || chunk.NumValues < group.NumRows || chunk.NumValues > mostValues ||
			group.NumRows > 0 && (at.Start < 0 || at.End < at.Start || at.End > fileSize) {
			return false
		}
	}
	return group.NumRows >= 0 && len(group.Columns) == columns && columns > 0
}

func chunkRange(chunk *format.ColumnMetaData) span {
	start := chunk.DictionaryPageOffset
	if start == 0 {
		start = chunk.DataPageOffset
	}
	return span{start, start + chunk.TotalCompressedSize}
}
