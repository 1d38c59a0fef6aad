package csv

import (
	"bytes"
	"fmt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// quoteSigns is what a reading with quotes has seen of the other one, in which they are text and each
// line is a row.
type quoteSigns struct {
	needed  bool  // the writer is known to quote cells
	doubled bool  // a good row has a doubled quote
	strays  int64 // rows that are well formed only if quotes are text

	// Each of these is the first line of a row, or 0.
	unclosed  int64 // it runs on to the end of the file
	ambiguous int64 // it is well formed, and so is each of its lines
	covering  int64 // it is bad, and a later line of it would be a row

	line splitter
}

// noteQuotes looks at the current row. Split says that its quotes are in order, and fits that it then has
// a cell for each column.
func (r *reading) noteQuotes(split, fits bool) {
	q, row, oneLine := &r.quotes, r.in.Text, r.in.Lines == 1
	if !r.Quotes || fits && (!r.row.quoted || oneLine && q.needed) || bytes.IndexByte(row, '"') < 0 {
		return
	}
	first, later, all := r.linesFit(row, fits)
	switch {
	case fits && (!all || len(r.Columns) == 1 || oneLine && !r.mayBeRaw()):
		q.needed = true
	case fits && oneLine:
		q.doubled = q.doubled || bytes.Contains(row, []byte(`""`))
	case fits && later && q.ambiguous == 0:
		q.ambiguous = r.in.Entry.Line
	case !fits && first && (all && !split || (all || later) && r.mayBeRaw()):
		q.strays++
	}
	if !fits && later && q.covering == 0 {
		q.covering = r.in.Entry.Line
	}
}

// linesFit reports which of a row's lines fit the columns if quotes are text: the first, any later one, and
// all. With onlyAll it stops once that is false.
func (r *reading) linesFit(row []byte, onlyAll bool) (first, later, all bool) {
	raw, line := dialect{Delimiter: r.Delimiter, Padded: r.Padded}, &r.quotes.line
	all = true
	for lines := text.NewScanner(stream.FromBytes(row)); (all || !onlyAll) && lines.Scan(); {
		_ = line.split(raw, lines.Text) // Only quotes can fail it.
		switch {
		case line.blank(lines.Text):
		case !r.fit(line):
			all = false
		case lines.Entry.Line == 1:
			first = true
		default:
			later = true
		}
	}
	return first, later, all
}

// quotesAreText reports whether the file is well formed only without quoting. That is usual with tabs, so
// there other bad rows do not count against it.
func (r *reading) quotesAreText() bool {
	q := &r.quotes
	if q.strays == 0 || q.needed {
		return false
	}
	if r.mayBeRaw() {
		cutShort := q.unclosed > 0 && q.doubled && !bytes.ContainsAny(r.in.Text, "\r\n")
		return !cutShort
	}
	return q.unclosed == 0 && r.fitting+q.strays == r.rows
}

// checkQuotes refuses a file in which a quote may have swallowed rows.
func (r *reading) checkQuotes() error {
	switch q := &r.quotes; {
	case q.unclosed > 0:
		return fmt.Errorf("line %d opens a quote that never closes, or not within 64 MiB; the file is cut short, or needs `quotes: false`", q.unclosed)
	case r.options.quotesGiven:
	case q.covering > 0:
		return fmt.Errorf("line %d opens a quote that joins later rows into one bad row; close it, or set `quotes: false` "+
			"if quotes are text, or `quotes: true` if those lines are one row", q.covering)
	case q.ambiguous > 0 && (!q.needed || q.strays > 0):
		return fmt.Errorf("it is ambiguous: line %d opens a quote that closes on a later line, yet each of those lines is a whole row; "+
			"set `quotes: false` if they are rows, or `quotes: true` if they are one", q.ambiguous)
	}
	return nil
}
