package csv

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// dialect is how one file separates its cells. encoding/csv is no use here: it cannot find a row's
// end without keeping the row, has no limit on its size, and allocates for each.
type dialect struct {
	Delimiter byte `json:"delimiter"`
	Quotes    bool `json:"quotes"`
	// Padded means that spaces after a delimiter belong to no cell.
	Padded bool `json:"padded,omitzero"`
}

// noDelimiter makes each row one cell.
const noDelimiter = '\n'

// mayBeRaw reports whether files with this delimiter are often written with no quoting at all.
func (d *dialect) mayBeRaw() bool {
	return d.Delimiter != ',' && d.Delimiter != ';' && d.Delimiter != noDelimiter
}

// rows scans rows, which go on over line ends while a quoted cell is open. It first passes over skip
// lines, whatever quotes they hold.
func (d *dialect) rows(in *stream.Reader, skip int) *text.Scanner {
	s, open := text.NewScanner(in), false
	for skip > 0 && s.Scan() {
		skip--
	}
	s.Continues = func(line []byte) bool {
		open = d.Quotes && d.endsOpen(line, open)
		return open
	}
	return s
}

// endsOpen takes a quote as special only at a cell's start, so 5" needs no escape.
func (d *dialect) endsOpen(line []byte, open bool) bool {
	for i := 0; ; i++ {
		at := bytes.IndexByte(line[i:], '"')
		if at < 0 {
			return open
		}
		i += at
		before := line[:i]
		if d.Padded {
			before = bytes.TrimRight(before, " ")
		}
		switch {
		case !open:
			open = i == 0 || len(before) > 0 && before[len(before)-1] == d.Delimiter
		case i+1 < len(line) && line[i+1] == '"':
			i++
		default:
			open = false
		}
	}
}

// splitter holds the cells of one row, until the next.
type splitter struct {
	cells    [][]byte
	unquoted []byte
	quoted   bool // some cell was in quotes
}

var errAfterQuote = errors.New("text follows a closing quote; double each quote inside a quoted cell, or set `quotes: false`")

func (s *splitter) split(d dialect, row []byte) error {
	s.cells, s.unquoted = s.cells[:0], slices.Grow(s.unquoted[:0], len(row))
	s.quoted = false
	for {
		var cell []byte
		if d.Quotes && len(row) > 0 && row[0] == '"' {
			s.quoted = true
			cell, row = s.unquote(row[1:])
			if d.Delimiter != ' ' {
				row = bytes.TrimLeft(row, " ")
			}
			if len(row) > 0 && row[0] != d.Delimiter {
				return errAfterQuote
			}
		} else if end := bytes.IndexByte(row, d.Delimiter); end >= 0 {
			cell, row = row[:end], row[end:]
		} else {
			cell, row = row, nil
		}
		if s.cells = append(s.cells, cell); len(row) == 0 {
			return nil
		}
		if row = row[1:]; d.Padded {
			row = bytes.TrimLeft(row, " ")
		}
	}
}

// unquote takes a cell from after its opening quote. CRLF inside it becomes LF.
func (s *splitter) unquote(row []byte) (cell, rest []byte) {
	start := len(s.unquoted)
	for {
		var piece []byte
		piece, row, _ = bytes.Cut(row, []byte{'"'})
		for found := true; found; {
			var line []byte
			line, piece, found = bytes.Cut(piece, []byte("\r\n"))
			if s.unquoted = append(s.unquoted, line...); found {
				s.unquoted = append(s.unquoted, '\n')
			}
		}
		if len(row) == 0 || row[0] != '"' {
			return s.unquoted[start:], row
		}
		s.unquoted, row = append(s.unquoted, '"'), row[1:]
	}
}

// blank reports whether the row is one that a spreadsheet writes for an empty line.
func (s *splitter) blank(row []byte) bool {
	return text.IsBlank(row) || len(s.cells) > 1 && !slices.ContainsFunc(s.cells, isFilled)
}

func isFilled(cell []byte) bool { return !text.IsBlank(cell) }

// filled counts the cells that are not blank.
func (s *splitter) filled() (n int) {
	for _, cell := range s.cells {
		if isFilled(cell) {
			n++
		}
	}
	return n
}

// padded reports whether a space follows each delimiter, as in a sentence or a table typed by hand.
func (s *splitter) padded() bool {
	cells := s.cells
	for len(cells) > 1 && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return len(cells) > 1 && !slices.ContainsFunc(cells[1:], func(cell []byte) bool { return !bytes.HasPrefix(cell, []byte(" ")) })
}

func (s *splitter) strings() []string {
	cells := make([]string, len(s.cells))
	for i, cell := range s.cells {
		cells[i] = string(cell)
	}
	return cells
}
