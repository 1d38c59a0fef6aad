package parquet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// streamedBytes is about what a segment takes of a large row group. It decides the shuffled order, and so
// is part of every checkpoint.
const streamedBytes = 4 << 20

// streamed is a table that is read by its files' footers. A Cursor's Offset is a row of the file.
type streamed struct {
	*table
	columns []string
}

func (d *streamed) Read(context.Context, *op.Chunk, func(string) bool) error {
	return op.Fatal(errors.New("a streamed source cannot be read by index"))
}

// fileReader is the Reader of a Cursor.
type fileReader struct {
	table *table
	*footer
	file   *dataFile
	misfit error
	// group is the row group that starts at the file's row first.
	group int
	first int64
	// chunks are the readers of a large group, by field, or nil.
	chunks  map[int]*chunkReader
	copies  *os.File
	charged int64
}

func (d *streamed) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	r, open := request.Reader.(*fileReader)
	var err error
	if !open {
		data, openErr := d.OpenStreamed(ctx, request.Shard)
		if openErr != nil {
			return nil, nil, openErr
		}
		r = &fileReader{table: d.table, file: &dataFile{ctx: ctx, data: data, remote: d.Remote(), large: map[int64]*largePage{}}}
		r.file.addCopy = r.addCopy
		if r.footer, err = readFooter(ctx, data); err == nil {
			r.misfit = d.checkFits(r.leaves, r.classes(), request.Want)
		}
	}
	var s *segment
	if err == nil {
		s, err = r.next(request)
	}
	if err = d.ConfirmStreamed(ctx, request.Shard, r.file.data, err); err != nil {
		return nil, nil, errors.Join(err, r.Close())
	}
	end := s.first + int64(s.rows)
	if !r.findGroup(end) {
		return s, nil, r.Close()
	}
	return s, &op.Cursor{Shard: request.Shard, Offset: end, Reader: r}, nil
}

// checkFits returns the error for the rows of a file that would have changed the fields or their classes.
// Other types show as the columns are converted.
func (d *streamed) checkFits(leaves []leaf, classes map[string][]string, want func(string) bool) error {
	for i := range leaves {
		l := &leaves[i]
		at, known := slices.BinarySearch(d.fields, l.Name)
		var names []string
		if field := d.labels[l.Name]; field != nil {
			names = field.names
		}
		own := classes[l.Name]
		switch {
		case !want(l.Name) || !column.Chosen(d.columns, l.Name) || l.Untyped && l.PathField == "":
		case !known:
			return fmt.Errorf("column %q is new here; list the fields that you need in `columns`, since %s", l.Name, shards.NotAtStart)
		case names != nil && (len(own) > len(names) || !slices.Equal(own, names[:len(own)])):
			return fmt.Errorf("column %q has other classes here, and %s", l.Name, shards.NotAtStart)
		case l.PathField != "" && d.joined[at].PathField == "", l.Tensor != nil && l.Tensor.ShapeField != "" && d.joined[at].shapeField == "":
			return fmt.Errorf("column %q is stored in another form here, and %s", l.Name, shards.NotAtStart)
		}
	}
	return checkNames(leaves, d.columns)
}

// findGroup moves on to the row group that holds a row, if there is one.
func (r *fileReader) findGroup(row int64) bool {
	groups := r.Metadata().RowGroups
	for ; r.group < len(groups) && row >= r.first+groups[r.group].NumRows; r.group++ {
		r.first += groups[r.group].NumRows
		r.releaseChunks()
	}
	return r.group < len(groups)
}

func (r *fileReader) next(request op.LoadRequest) (*segment, error) {
	if !r.findGroup(request.Offset) && request.Offset > 0 {
		return nil, fmt.Errorf("it ends before row %d, where the checkpoint goes on", request.Offset)
	} else if r.group == len(r.Metadata().RowGroups) {
		return r.table.newSegment(request.Shard, 0, 0, request.Want), nil
	}
	group, skip := &r.Metadata().RowGroups[r.group], request.Offset-r.first
	rows := group.NumRows - skip
	size, _ := measure(group)
	if size > wholeGroup {
		rows = min(rows, max(1, streamedBytes/max(1, size/group.NumRows)))
	}
	s := r.table.newSegment(request.Shard, request.Offset, int(rows), request.Want)
	if s.misfit = r.misfit; s.misfit != nil {
		return s, nil
	}
	if size > wholeGroup {
		return s, r.readOn(s, skip)
	}
	return s, s.load(r.file, r.leaves, r.pieces(), request.Reserve, func(s *segment, field int, chunk *chunkReader, _ *piece) error {
		return s.read(field, chunk, int(skip))
	})
}

func (r *fileReader) pieces() []piece {
	pieces := make([]piece, len(r.leaves))
	for i := range pieces {
		pieces[i] = locate(r.chunk(r.group, i), nil, 0, 0)
	}
	return pieces
}

// readOn fills a segment from readers that stay open through the row group, so that each page is decoded once.
func (r *fileReader) readOn(s *segment, skip int64) error {
	if r.chunks != nil {
		skip = 0
	} else {
		r.chunks = map[int]*chunkReader{}
		for i, p := range r.pieces() {
			if field := s.fieldOf(&r.leaves[i]); field >= 0 {
				r.chunks[field] = r.file.newChunkReader(&r.leaves[i], &p)
			}
		}
	}
	err := r.file.each(len(s.columns), func(field int) error {
		if r.chunks[field] == nil {
			return nil
		}
		return s.read(field, r.chunks[field], int(skip))
	})
	s.complete()
	var size int64
	for _, chunk := range r.chunks {
		size += chunk.size()
	}
	r.table.Charge(size - r.charged)
	r.charged = size
	return err
}

// addCopy keeps the runs of large pages in a file with no name, which goes when it is closed.
func (r *fileReader) addCopy(run []byte) (offset int64, err error) {
	if r.copies == nil {
		if r.copies, err = createNameless(); err != nil {
			return 0, op.Fatal(fmt.Errorf("a large page needs a temporary file; set CEDAR_CACHE_DIR to a folder with room: %w", err))
		}
		r.file.copies = r.copies
	}
	if offset, err = r.copies.Seek(0, io.SeekEnd); err == nil {
		_, err = r.copies.Write(run)
	}
	return offset, find.Fault(err)
}

func createNameless() (*os.File, error) {
	dir := storage.CacheDir()
	if os.MkdirAll(dir, 0o777) != nil {
		dir = os.TempDir()
	}
	file, err := os.CreateTemp(dir, "page")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func (r *fileReader) releaseChunks() {
	for _, chunk := range r.chunks {
		chunk.release()
	}
	if r.copies != nil {
		_ = r.copies.Close() // Nothing in it is wanted.
	}
	r.table.Charge(-r.charged)
	r.chunks, r.copies, r.charged = nil, nil, 0
	clear(r.file.large)
}

func (r *fileReader) Close() error {
	r.releaseChunks()
	return r.file.data.Close()
}
