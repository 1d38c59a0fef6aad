// Package lookup reads single rows of a table for a source's own use, outside the engine's order.
package lookup

import (
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lru"
)

// Table keeps the segments of an indexed Dataset that were used last.
type Table struct {
	dataset op.Dataset
	extents []op.Extent
	fields  []string
	loaded  *lru.Cache[key, op.Segment]
}

type key struct {
	first  int64
	fields string // joined by separator
}

const separator = "\x00"

// New counts the segments against budget, which may be nil.
func New(d op.Dataset, budget op.Budget) *Table {
	info := d.Info()
	t := &Table{dataset: d, extents: info.Segments, fields: append(info.Schema.Names(), info.Schema.Leaves().Names()...)}
	slices.Sort(t.fields)
	t.fields = slices.Compact(t.fields)
	t.loaded = lru.New(lru.Limits{Bytes: 64 << 20, Entries: 18}, budget, t.load)
	return t
}

func (t *Table) load(ctx context.Context, k key) (op.Segment, error) {
	fields := strings.Split(k.fields, separator)
	segment, _, err := t.dataset.(op.Segmented).Load(ctx, op.LoadRequest{
		Cursor:  op.Cursor{Offset: k.first},
		Want:    func(field string) bool { return slices.Contains(fields, field) },
		Reserve: func(int64) error { return nil },
	})
	return segment, err
}

// Read is as a Dataset's, but gives the fields of any sample.
func (t *Table) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	if len(t.extents) == 0 || t.extents[0].Direct {
		return t.dataset.Read(ctx, c, want)
	}
	wanted := slices.DeleteFunc(slices.Clone(t.fields), func(field string) bool { return !want(field) })
	rows := map[int64][]op.Row{} // by their segment's first
	for it := range c.Live() {
		first := t.extents[sort.Search(len(t.extents), func(i int) bool { return t.extents[i].First > it.Index })-1].First
		rows[first] = append(rows[first], op.Row{N: int(it.Index - first), Item: it})
	}
	for first, rows := range rows {
		err := t.loaded.Use(ctx, key{first, strings.Join(wanted, separator)}, func(s op.Segment) error { return s.Read(ctx, c, rows) })
		for i := 0; err != nil && i < len(rows); i++ {
			rows[i].Item.Fail(op.SourceStep, err)
		}
	}
	return ctx.Err()
}

// Close lets go of the segments, and leaves the Dataset open.
func (t *Table) Close() { t.loaded.Close() }
