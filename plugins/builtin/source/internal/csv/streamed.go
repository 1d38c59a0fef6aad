package csv

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// streamedFile reads a file as its start suggests, and refuses what would have changed that reading.
type streamedFile struct {
	*reading
	table *table
	head  *reading
	shown forms // the decimal marks
}

func (t *table) split(file shards.Shard) (shards.Splitter, shards.NewDecoder, error) {
	head, err := t.read(file.Head())
	if err != nil {
		return nil, nil, err
	}
	f := &streamedFile{reading: t.newReading(head.dialect, file.In, head.skip), table: t, head: head, shown: head.shownMarks()}
	f.splitOnly = true
	if t.hasHeader() {
		f.next()
	} else {
		f.Columns = slices.Clone(head.Columns)
	}
	return f, f.newDecoder, f.err
}

func (f *streamedFile) Append(content []byte) ([]byte, index.Entry, error) {
	// Each row is judged alone, so that it makes no difference where the reading was resumed.
	f.quotes = quoteSigns{needed: f.head.quotes.needed, line: f.quotes.line}
	found := f.next()
	err := cmp.Or(f.err, f.checkQuotes())
	if q := &f.quotes; err == nil && !f.options.quotesGiven && q.strays > 0 && !q.needed {
		err = fmt.Errorf("line %d is well formed only if quotes are text, which the start of the file does not show; set `quotes`, or remove `stream`", f.in.Entry.Line)
	}
	if !found || err != nil {
		return content, f.in.Entry, cmp.Or(err, io.EOF)
	}
	return buffers.Append(content, f.in.Text), f.in.Entry, nil
}

func (f *streamedFile) Place() (shards.Place, bool) { return f.in.Place() }

func (f *streamedFile) MoveTo(at shards.Place) error { return f.in.MoveTo(at) }

func (f *streamedFile) newDecoder(_ context.Context, want func(string) bool) shards.Decoder {
	d := f.table.decoder(want)
	d.notationOf = f.checkCell
	var unknown []int // the wanted columns that are no fields
	for i, c := range f.head.Columns {
		if want(c.Name) && !slices.ContainsFunc(f.table.fields, func(known field) bool { return known.name == c.Name }) {
			unknown = append(unknown, i)
		}
	}
	return func(r shards.Record, c *op.Chunk, it *op.Item) error {
		if err := d.decode(&f.head.layout, r.Data, c, it); err != nil {
			return err
		}
		for _, i := range unknown {
			if isFilled(d.row.cells[i]) {
				return fmt.Errorf("column %q is new here, and %s", f.head.Columns[i].Name, shards.NotAtStart)
			}
		}
		return nil
	}
}

// checkCell refuses a cell that would have given its column another type or decimal mark.
func (f *streamedFile) checkCell(to *field, from *fileColumn, cell []byte) (notation, error) {
	if to.DType == 0 && (to.chosen || to.forms&(word|code) != 0) {
		return f.table.notationOf(0), nil // No cell changes that.
	}
	form := f.head.notation.formOf(cell)
	marked := form | from.Forms&(point|comma)
	switch {
	case !to.chosen && (to.forms|form).dtype() != to.DType:
		return notation{}, fmt.Errorf("%.40q does not fit its type, %s; give the column's type in `types`, or list the cell in `nulls`, since %s",
			cell, to.Declared(), shards.NotAtStart)
	case to.DType != 0 && marked.settleMark(f.shown)&unclear != 0:
		return notation{}, fmt.Errorf("%.40q is ambiguous; give the decimal mark, as `decimal: \".\"` or `decimal: \",\"`", cell)
	}
	return f.table.notationOf(marked), nil
}
