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
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lookup"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// byIndex is a table that has indexes, whatever its format.
type byIndex struct {
	*table
	rows *lookup.Table
}

// indexed is a table that is read by its indexes, which leave no need for the files' footers.
type indexed struct {
	byIndex
	blobs        []index.Blob // of each file's contents
	contents     *lru.Cache[int, *contents]
	dictionaries *lru.Cache[dictionaryKey, *dictionary]
	recent       recentGroups
}

type dictionaryKey struct {
	file   int
	offset int64
}

func newIndexed(t *table, blobs []index.Blob, budget op.Budget) *indexed {
	kept := int64(256 << 20)
	if rationed, ok := budget.(op.Rationed); ok {
		kept = min(kept, rationed.Ration()/2)
	}
	d := &indexed{byIndex: byIndex{table: t}, blobs: blobs}
	d.contents = lru.New(lru.Limits{Bytes: 16 << 20, Entries: 32}, t, d.readContents)
	d.dictionaries = lru.New[dictionaryKey, *dictionary](lru.Limits{Bytes: kept}, t, nil)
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
			again := len(pieces) > 0 && d.recent.add(dictionaryKey{b.File, pieces[0].Dictionary.Start})
			file := &dataFile{ctx: ctx, data: data, remote: d.Remote(), large: c.Large, copies: x}
			return s.load(file, c.Leaves, pieces, request.Reserve, func(s *segment, field int, r *chunkReader, p *piece) error {
				return d.readPiece(s, field, r, p, again)
			})
		})
	})
	if err != nil {
		return nil, nil, d.inBlock(b, err)
	}
	return s, nil, nil
}

func (d *byIndex) inBlock(b shards.Block, err error) error {
	if stream.IsFault(err) {
		return err
	}
	return fmt.Errorf("%s, rows %d to %d: %w", d.Listing().Key(b.File), b.First, b.First+b.Rows-1, err)
}

// readPiece takes a dictionary that several segments use from the cache. It may be many times a segment's size.
// Once the cache has overflowed, a shuffle would seldom find a new entry again. One is then added only if the row
// group has just been read, or if the segment cannot do with a part of it.
func (d *indexed) readPiece(s *segment, field int, r *chunkReader, p *piece, again bool) error {
	key := dictionaryKey{s.file, p.Dictionary.Start}
	if p.Dictionary.size() == 0 || !again && d.dictionaries.Crowded(key) && r.openPrefix() {
		return s.read(field, r, int(p.Skip))
	}
	return d.dictionaries.UseOr(r.file.ctx, key, func() (*dictionary, error) {
		found, err := r.findDictionary()
		return found, inColumn(r.Name, err)
	}, func(found *dictionary) error {
		r.dictionary, r.borrowed = found, true
		return s.read(field, r, int(p.Skip))
	})
}

// load decodes the needed columns, each from its piece.
func (s *segment) load(file *dataFile, leaves []leaf, pieces []piece, reserve func(int64) error, read func(*segment, int, *chunkReader, *piece) error) error {
	columns := map[int]int{} // by field
	var spans []span
	var memory, largest int64
	for column := range leaves {
		p, field := &pieces[column], s.fieldOf(&leaves[column])
		if field < 0 {
			continue
		}
		if columns[field] = column; p.Large {
			memory += 2 * largestBlock
			continue
		}
		memory, largest = memory+p.Pages.size()+min(p.Decoded, largestBlock), max(largest, 2*p.Decoded)
		if file.remote { // Local pages are best read as they are decoded, while they are in the processor's cache.
			spans = append(spans, p.Pages)
		}
	}
	if err := reserve(memory + largest); err != nil {
		return err
	}
	defer file.release()
	if err := file.fetch(spans); err != nil {
		return err
	}
	err := file.each(len(s.columns), func(field int) error {
		column, stored := columns[field]
		if !stored {
			return nil
		}
		p := &pieces[column]
		r := file.newChunkReader(&leaves[column], p)
		defer r.release()
		if !p.Large {
			if err := r.readAhead(); err != nil {
				return err
			}
		}
		return read(s, field, r, p)
	})
	s.complete()
	return err
}

// Read takes no I/O for keys alone.
func (d *byIndex) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	for it := range c.Live() {
		it.Key = d.Key(d.Locate(it.Index))
	}
	if !slices.ContainsFunc(d.fields, want) {
		return nil
	}
	return d.rows.Read(ctx, c, want)
}

func (d *byIndex) Close() error {
	d.rows.Close()
	return d.table.Close()
}

func (d *indexed) Close() error {
	d.contents.Close()
	d.dictionaries.Close()
	return d.byIndex.Close()
}
