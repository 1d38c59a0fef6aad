package csv

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// options are the parameters that shape an index.
type options struct {
	Delimiter string
	Quotes    bool
	SkipLines int
	Names     []string
	notation
}

// sniffedRow is one of a file's first rows.
type sniffedRow struct {
	line          int64
	cells, filled int
	indexed       bool // the first cell is blank, as pandas leaves it in a header
	padded        bool // each cell after the first starts with a space
}

// sniff picks the dialect from the file's first rows, and returns how many lines come before the table.
func (o options) sniff(name string, in *stream.Reader) (d dialect, skip int, err error) {
	const sight = 256 << 10
	head, err := in.Peek(sight)
	if err != nil && err != io.EOF {
		return d, 0, err
	}
	head = head[:min(len(head), sight)]
	candidates, skip := o.candidates(name, head)
	var best []sniffedRow
	bestScore := -1
	for _, delimiter := range []byte(candidates) {
		tried := dialect{Delimiter: delimiter, Quotes: o.Quotes}
		rows := firstRows(tried, head, skip)
		if tried.Padded = len(o.Names) == 0 && len(rows) > 0 && rows[0].padded; tried.Padded {
			rows = firstRows(tried, head, skip)
		}
		if score := score(rows); score > bestScore {
			d, best, bestScore = tried, rows, score
		}
	}
	if len(o.Names) > 0 {
		return d, skip, nil
	}
	return d, skip, checkHeader(best)
}

func (o options) candidates(name string, head []byte) (delimiters string, skip int) {
	// Excel names the delimiter on a line of its own.
	hint, ok := bytes.CutPrefix(bytes.TrimPrefix(head, []byte(stream.ByteOrderMark)), []byte("sep="))
	switch {
	case ok && len(hint) > 1 && (hint[1] == '\r' || hint[1] == '\n'):
		return string(hint[:1]), max(o.SkipLines, 1)
	case o.Delimiter != "":
		return o.Delimiter, o.SkipLines
	case strings.Contains(strings.ToLower(name), ".tsv"):
		return "\t,;|", o.SkipLines
	}
	return ",\t;|", o.SkipLines
}

// skipLines consumes lines as they are, whatever quotes they hold.
func skipLines(rows *text.Scanner, n int) {
	continues := rows.Continues
	rows.Continues = nil
	for n > 0 && rows.Scan() {
		n--
	}
	rows.Continues = continues
}

func firstRows(d dialect, head []byte, skip int) (rows []sniffedRow) {
	const enough = 50
	scanner := d.rows(stream.FromBytes(head))
	skipLines(scanner, skip)
	var s splitter
	for len(rows) < enough && scanner.Scan() {
		if s.split(d, scanner.Text) != nil {
			rows = append(rows, sniffedRow{line: scanner.Entry.Line})
		} else if !s.blank(scanner.Text) {
			row := sniffedRow{line: scanner.Entry.Line, cells: len(s.cells), indexed: text.IsBlank(s.cells[0]), padded: len(s.cells) > 1}
			for i, cell := range s.cells {
				if !text.IsBlank(cell) {
					row.filled++
				}
				row.padded = row.padded && (i == 0 || bytes.HasPrefix(cell, []byte(" ")))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// usualWidth is the number of cells that most rows have, or the first row's in a tie.
func usualWidth(rows []sniffedRow) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		counts[row.cells]++
	}
	for _, row := range rows {
		if counts[row.cells] > count {
			width, count = row.cells, counts[row.cells]
		}
	}
	return width, count
}

// score favours a delimiter that splits many rows alike, and doubly if the first is among them.
func score(rows []sniffedRow) int {
	width, count := usualWidth(rows)
	switch {
	case len(rows) == 0 || width < 2 && rows[0].cells < 2:
		return 0
	case width < 2:
		return 1
	case rows[0].cells == width:
		return 2 * count
	}
	return count
}

// checkHeader refuses a first row that looks like a title, since taking it for the header would
// misname every column.
func checkHeader(rows []sniffedRow) error {
	width, count := usualWidth(rows)
	if width < 2 {
		return nil
	}
	first := rows[0]
	if first.cells >= width && (first.filled > 1 || first.indexed && width == 2) || first.filled > 1 && 2*count <= len(rows) {
		return nil
	}
	at := slices.IndexFunc(rows, func(row sniffedRow) bool { return row.cells == width && 2*row.filled > width })
	if at <= 0 {
		return nil
	}
	return fmt.Errorf("line %d names %d column(s), but line %d has %d; if a title stands above the header, set `skip_lines: %d`, "+
		"and otherwise give the `delimiter` or the columns' `names`", first.line, first.filled, rows[at].line, width, rows[at].line-1)
}

// columnsOf names the columns. One with no name, such as pandas writes for its index, is numbered.
func columnsOf(names []string) ([]columnTally, error) {
	if len(names) > column.MaxFields {
		return nil, fmt.Errorf("it has more than the limit of %d columns", column.MaxFields)
	}
	columns, seen := make([]columnTally, len(names)), map[string]bool{}
	for i, name := range names {
		if err := text.CheckUTF8([]byte(name)); err != nil {
			return nil, err
		}
		c := columnTally{Name: find.FieldName(strings.TrimSpace(name))}
		if c.Unnamed = c.Name == ""; c.Unnamed {
			c.Name = fmt.Sprint("column_", i)
		}
		if seen[c.Name] {
			return nil, fmt.Errorf("two columns are named %q; if the file has no header, give the columns' `names`", c.Name)
		}
		columns[i], seen[c.Name] = c, true
	}
	return columns, nil
}
