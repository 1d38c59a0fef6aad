package parquet

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// need is what a segment is asked for of one field.
type need uint8

const (
	unwanted need = iota
	wanted
	companion // it completes a wanted field, but is not wanted itself
)

// segment is consecutive rows of one file, in columns.
type segment struct {
	table *table
	file  int
	first int64 // the file's row
	rows  int
	// These are by field. A column is nil where it is unwanted.
	needs   []need
	columns []*values
	// misfit, if set, fails every row.
	misfit error
}

func (t *table) newSegment(file int, first int64, rows int, want func(string) bool) *segment {
	s := &segment{table: t, file: file, first: first, rows: rows, needs: make([]need, len(t.fields)), columns: make([]*values, len(t.fields))}
	for i, name := range t.fields {
		if want(name) {
			s.needs[i] = wanted
		}
	}
	for field, other := range t.companions {
		if s.needs[field] == wanted && s.needs[other] == unwanted {
			s.needs[other] = companion
		}
	}
	return s
}

// fieldOf returns the needed field that a stored column gives, or -1.
func (s *segment) fieldOf(l *leaf) int {
	if i, ok := slices.BinarySearch(s.table.fields, l.Name); ok && s.needs[i] != unwanted {
		return i
	}
	return -1
}

// read takes a field's rows from r, after passing over skip.
func (s *segment) read(field int, r *chunkReader, skip int) error {
	v, err := r.readRows(skip, s.rows)
	if err != nil {
		return inColumn(r.Name, err)
	}
	s.put(field, v)
	return nil
}

func (s *segment) put(field int, v *values) {
	v.convert(&s.table.joined[field].leaf, s.table.Streamed())
	v.locateRows()
	s.columns[field] = v
}

func inColumn(name string, err error) error {
	if err == nil || stream.IsFault(err) {
		return err
	}
	return fmt.Errorf("column %q: %w", name, err)
}

// complete adds the fields that the file does not hold: partitions, and nulls.
func (s *segment) complete() {
	for i, name := range s.table.fields {
		if s.needs[i] == unwanted || s.columns[i] != nil {
			continue
		}
		var cell column.Cell
		if p := s.table.partitions[name]; p != nil {
			cell = p.cells[s.file]
		}
		s.columns[i] = constant(s.table.joined[i].Type, cell, s.rows)
	}
}

func (s *segment) Len() int { return s.rows }

func (s *segment) Size() (size int64) {
	for _, v := range s.columns {
		if v != nil {
			size += v.size()
		}
	}
	return size
}

func (s *segment) Buffers() (all []op.Buffer) {
	const worthMoving = 1 << 20
	if s.isMapped() && s.Size() < worthMoving { // One that has been moved is never released, and would keep its pages.
		return nil
	}
	for _, v := range s.columns {
		if v != nil {
			all = v.appendBuffers(all)
		}
	}
	return all
}

func (s *segment) Release() {
	for _, v := range s.columns {
		if v != nil {
			v.release()
		}
	}
}

// Keys says that row i has the key prefix:first+i.
func (s *segment) Keys() (prefix string, first int64) { return s.table.Listing().Key(s.file), s.first }

// Column returns all rows of a field as Read gives them one by one. It is nil if they have no such form, or if one would fail.
func (s *segment) Column(field string) *record.Column {
	i, ok := slices.BinarySearch(s.table.fields, field)
	if !ok || s.columns[i] == nil || s.misfit != nil {
		return nil
	}
	v, f := s.columns[i], s.table.joined[i]
	if v.Type != f.Type || v.faults != nil || v.Tensor != nil || f.labels != nil || f.mayLink() && v.nulls != nil {
		return nil
	}
	c := &record.Column{Kind: v.Kind, DType: v.DType, Data: v.fixed, Nulls: v.nulls}
	switch {
	case v.rowSpans != nil:
		c.Spans, c.Nulls = v.rowSpans, v.lists[0].nulls
	case v.Depth > 0 || v.Kind == record.String && !v.isUTF8():
		return nil
	case v.Kind != record.Tensor:
		c.Data, c.Spans = v.content, view[record.Span](v.fixed)
	}
	return c
}

// isUTF8 checks all strings at once: they are valid if their content is, and none starts inside a character.
func (v *values) isUTF8() bool {
	v.checked.Do(func() {
		v.validUTF8 = column.ValidUTF8(v.content) && !slices.ContainsFunc(view[record.Span](v.fixed), func(s record.Span) bool {
			return s.Size > 0 && !utf8.RuneStart(v.content[s.Start])
		})
	})
	return v.validUTF8
}
