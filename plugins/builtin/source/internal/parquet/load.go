package parquet

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lookup"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// indexed is a table that is read by its indexes, which leave no need for the files' footers.
type indexed struct {
	*table
	blobs    []index.Blob // of each file's contents
	contents *lru.Cache[int, *contents]
	rows     *lookup.Table
}

func newIndexed(t *table, blobs []index.Blob) *indexed {
	d := &indexed{table: t, blobs: blobs}
	d.contents = lru.New(lru.Limits{Bytes: 16 << 20, Entries: 32}, t, d.readContents)
	d.rows = lookup.New(d, t)
	return d
}

func (d *indexed) readContents(ctx context.Context, file int) (*contents, error) {
	c := new(contents)
	return c, d.Use(ctx, file, func(_ storage.File, x io.ReaderAt) error {
		text, err := d.blobs[file].Read(x)
		if c.size = int64(len(text)); err == nil {
			err = json.Unmarshal(text, c)
		}
		return find.Fault(err)
	})
}

func (d *indexed) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	b := d.BlockAt(request.Offset)
	s := d.newSegment(b.File, b.First, int(b.Rows), request.Want)
	err := d.contents.Use(ctx, b.File, func(c *contents) error {
		return d.Use(ctx, b.File, func(data storage.File, x io.ReaderAt) error {
			pieces := make([]piece, len(c.Leaves))
			stored, err := c.Segments[b.Number].Read(x)
			if err == nil {
				_, err = binary.Decode(stored, binary.LittleEndian, pieces)
			}
			if err != nil {
				return find.Fault(err)
			}
			return s.load(&dataFile{ctx: ctx, data: data, remote: d.Remote(), large: c.Large, copies: x}, c.Leaves, pieces, request.Reserve)
		})
	})
	if err != nil && !stream.IsFault(err) {
		err = fmt.Errorf("%s, rows %d to %d: %w", d.Listing().Key(b.File), b.First, b.First+b.Rows-1, err)
	}
	if err != nil {
		return nil, nil, err
	}
	return s, nil, nil
}

// load decodes the needed columns, each from its piece.
func (s *segment) load(file *dataFile, leaves []leaf, pieces []piece, reserve func(int64) error) error {
	var needed []*piece
	var memory, largest int64
	for column := range leaves {
		if p := &pieces[column]; s.fieldOf(&leaves[column]) >= 0 {
			needed = append(needed, p)
			if p.Large {
				memory += 2 * largestBlock
			} else {
				memory, largest = memory+p.Dictionary.size()+p.Pages.size()+min(p.Decoded, largestBlock), max(largest, p.Decoded)
			}
		}
	}
	if err := reserve(memory + largest); err != nil {
		return err
	}
	defer file.release()
	if err := file.fetch(needed); err != nil {
		return err
	}
	for column := range leaves {
		if field := s.fieldOf(&leaves[column]); field >= 0 {
			r := file.newChunkReader(&leaves[column], &pieces[column])
			err := s.read(field, r, int(pieces[column].Skip))
			if r.release(); err != nil {
				return err
			}
		}
	}
	s.complete()
	return nil
}

// Read takes no I/O for keys alone.
func (d *indexed) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	for it := range c.Live() {
		it.Key = d.Key(d.Locate(it.Index))
	}
	if !slices.ContainsFunc(d.fields, want) {
		return nil
	}
	return d.rows.Read(ctx, c, want)
}

func (d *indexed) Close() error {
	d.rows.Close()
	d.contents.Close()
	return d.table.Close()
}
