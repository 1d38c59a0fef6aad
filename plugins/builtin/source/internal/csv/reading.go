package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// layout is what a scan learns of one file.
type layout struct {
	dialect
	Columns []fileColumn `json:"columns"`
}

// fileColumn is one column of one file.
type fileColumn struct {
	Name    string `json:"name"`
	Unnamed bool   `json:"unnamed,omitzero"`
	tally
}

// fit lets delimiters trail a row or the header. It evens out the row's cells, and reports whether each
// column then has one.
func (l *layout) fit(row *splitter) bool {
	width := len(l.Columns)
	for len(row.cells) > width && text.IsBlank(row.cells[len(row.cells)-1]) {
		row.cells = row.cells[:len(row.cells)-1]
	}
	for len(row.cells) < width && l.Columns[len(row.cells)].Unnamed {
		row.cells = append(row.cells, nil)
	}
	return len(row.cells) == width
}

// shownMarks returns the decimal marks that the file's numbers show.
func (l *layout) shownMarks() (shown forms) {
	for _, c := range l.Columns {
		if c.Forms.dtype() != 0 {
			shown |= c.Forms & (point | comma)
		}
	}
	return shown
}

// reading goes through a file, or its start, in one dialect.
type reading struct {
	layout
	options  options
	notation notation
	skip     int // lines above the table
	// splitOnly leaves the cells' forms untallied.
	splitOnly bool

	in       *text.Scanner
	row      splitter
	atHeader bool
	err      error

	header, firstRow []string
	rows, fitting    int64
	recurring        string // a cell of the header that an early row has in the same column
	quotes           quoteSigns
}

func (o options) newReading(d dialect, in *stream.Reader, skip int) *reading {
	r := &reading{options: o, skip: skip, notation: notation{mark: o.mark, nulls: o.Nulls, semicolons: d.Delimiter == ';'}}
	r.dialect, r.Columns = d, columnsOf(o.Names)
	r.in = r.dialect.rows(in, skip)
	if !o.hasHeader() {
		r.header = o.Names
	}
	return r
}

// next moves to the header or to a row, be it good or bad.
func (r *reading) next() bool {
	for r.in.Scan() {
		err := r.row.split(r.dialect, r.in.Text)
		r.atHeader = r.header == nil && r.options.hasHeader()
		switch {
		case err == nil && r.row.blank(r.in.Text):
		case r.atHeader && err != nil:
			r.err = fmt.Errorf("line %d: %w", r.in.Entry.Line, err)
			return false
		case r.atHeader:
			r.takeHeader()
			return true
		case len(r.header) > 1 && slices.EqualFunc(r.row.cells, r.header, func(a []byte, b string) bool { return string(a) == b }):
			// Files that were joined repeat their header.
		default:
			r.takeRow(err == nil)
			return true
		}
	}
	if r.err = r.in.Err; errors.Is(r.err, text.ErrUnfinished) || errors.Is(r.err, text.ErrTooLong) && r.in.Lines > 0 {
		r.err, r.quotes.unclosed = nil, r.in.Entry.Line
		r.rows++
		r.noteQuotes(false, false)
	}
	return false
}

func (r *reading) takeHeader() {
	r.header, r.quotes.needed = r.row.strings(), r.row.quoted
	if len(r.Columns) == 0 {
		r.Columns = columnsOf(r.header)
	}
}

func (r *reading) takeRow(split bool) {
	const earlyRows = 100
	if len(r.Columns) == 0 {
		width := len(r.row.cells)
		if !split {
			width = bytes.Count(r.in.Text, []byte{r.Delimiter}) + 1
		}
		r.Columns = numberedColumns(width)
	}
	r.rows++
	fits := split && r.fit(&r.row)
	r.noteQuotes(split, fits)
	if !fits || r.splitOnly {
		return
	}
	if r.fitting == 0 {
		r.firstRow = r.row.strings()
	}
	r.fitting++
	for i, cell := range r.row.cells {
		r.Columns[i].add(r.notation.formOf(cell), cell, r.in.Entry.Line)
		if r.fitting <= earlyRows && len(r.header) > max(i, 1) && len(cell) > 0 && string(cell) == r.header[i] {
			r.recurring = r.header[i]
		}
	}
}
