package csv

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// How much of a file decides its delimiter and its header.
const (
	sniffedBytes = 256 << 10
	sniffedRows  = 200
	mostTitles   = 32
)

// sniffer tries readings on the start of a file.
type sniffer struct {
	options
	head       []byte
	delimiters []byte
	tsv        bool
	lines      []topLine // at which the table may start; never none
}

// sniff finds the delimiter, and the line at which the table starts.
func (o options) sniff(name string, in *stream.Reader) (*reading, error) {
	head, err := in.Peek(sniffedBytes)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if len(head) >= sniffedBytes {
		head = head[:sniffedBytes]
		if end := bytes.LastIndexAny(head, "\r\n"); end > 0 {
			head = head[:end]
		}
	}
	s := &sniffer{options: o, head: head, delimiters: []byte(",\t;|"), tsv: strings.Contains(strings.ToLower(name), ".tsv")}
	// Excel names the delimiter on a line of its own.
	hint, hinted := bytes.CutPrefix(bytes.TrimPrefix(head, []byte(stream.ByteOrderMark)), []byte("sep="))
	switch {
	case hinted && len(hint) > 1 && (hint[1] == '\r' || hint[1] == '\n'):
		s.delimiters, s.SkipLines = hint[:1], max(o.SkipLines, 1)
	case o.Delimiter != "":
		s.delimiters = []byte(o.Delimiter)
	case s.tsv:
		s.delimiters = []byte("\t,;|")
	}
	s.findTopLines()
	r, err := s.choose()
	if err == nil && o.findsHeader() {
		err = r.checkHeader()
	}
	return r, err
}

// choose takes the first line from which a reading of several columns is well formed. If bad rows leave
// none, it takes one that is so apart from them.
func (s *sniffer) choose() (*reading, error) {
	var flawed [][]*reading
	var doubtful *reading
	for at := range s.lines {
		var good, usable []*reading
		for _, delimiter := range s.delimiters {
			r := s.try(delimiter, s.lines[at])
			switch {
			case !r.hasSeveralColumns():
			case at > 0 && !s.areTitles(at, r):
				if at == 1 && doubtful == nil && r.rows > 0 && r.named() > 1 && r.wellFormed() {
					doubtful = r
				}
			case r.wellFormed():
				good = append(good, r)
			case at == 0 && r.goodRows() > 0 || 2*r.goodRows() > r.rows:
				usable = append(usable, r)
			}
		}
		if len(good) > 0 {
			return s.only(good)
		} else if len(usable) > 0 {
			flawed = append(flawed, usable)
		}
	}
	if len(flawed) > 0 {
		return s.only(flawed[0])
	}
	if doubtful != nil && (!s.tsv || doubtful.Delimiter == '\t') {
		return nil, fmt.Errorf("line %d may be the header or a title, since the lines from %d on have %d cells; if it is a title, set `skip_lines: %d`, "+
			"and otherwise give the `delimiter` or the columns' `names`", s.lines[0].skip+1, doubtful.skip+1, len(doubtful.Columns), doubtful.skip)
	}
	return s.fromFirstLine(), nil
}

// only refuses two readings, unless the file's name says which is meant.
func (s *sniffer) only(readings []*reading) (*reading, error) {
	first := readings[0]
	if len(readings) == 1 || s.tsv && first.Delimiter == '\t' {
		return first, nil
	}
	return nil, fmt.Errorf("it is ambiguous: both %q and %q split its rows into columns; give the `delimiter`", first.Delimiter, readings[1].Delimiter)
}

// fromFirstLine reads a file of one column, or one whose rows will all fail.
func (s *sniffer) fromFirstLine() *reading {
	first := s.lines[0]
	for _, delimiter := range s.delimiters {
		if len(s.Names) != 1 && len(first.split(delimiter).cells) > 1 {
			return s.try(delimiter, first)
		}
	}
	r := s.try(s.delimiters[0], first)
	if len(s.delimiters) > 1 && len(r.Columns) == 1 && (r.fitting < r.rows || bytes.IndexByte(s.head, r.Delimiter) < 0) {
		return s.try(noDelimiter, first)
	}
	return r
}

func (s *sniffer) try(delimiter byte, from topLine) *reading {
	d := dialect{Delimiter: delimiter, Quotes: s.Quotes, Padded: s.hasHeader() && from.split(delimiter).padded()}
	r := s.newReading(d, stream.FromBytes(s.head), from.skip)
	for r.rows < sniffedRows && r.next() {
		if r.atHeader && len(r.Columns) == 1 && from.skip > s.lines[0].skip {
			break // Only a table of several columns may have a title.
		}
	}
	if r.quotes.unclosed > 0 && r.quotes.strays == 0 { // The row may close beyond the head.
		r.rows--
	}
	return r
}

// hasSeveralColumns is false for a title that a spreadsheet has padded with delimiters, and true for the
// header of pandas' index and one column.
func (r *reading) hasSeveralColumns() bool {
	width := len(r.Columns)
	return r.err == nil && width > 1 && len(r.header) != 1 && (r.named() > 1 || !r.hasUnnamedData() || width == 2 && r.Columns[0].Unnamed)
}

func (r *reading) named() (n int) {
	for _, c := range r.Columns {
		if !c.Unnamed {
			n++
		}
	}
	return n
}

// hasUnnamedData leaves out the first columns of a header with several names, where pandas puts its index.
func (r *reading) hasUnnamedData() bool {
	from := 1
	if r.named() > 1 {
		from = slices.IndexFunc(r.Columns, func(c fileColumn) bool { return !c.Unnamed })
	} else if len(r.Columns) > 2 {
		from = 0
	}
	return slices.ContainsFunc(r.Columns[from:], func(c fileColumn) bool { return c.Unnamed && c.Forms&^empty != 0 })
}

func (r *reading) goodRows() int64 { return r.fitting + r.quotes.strays }

func (r *reading) wellFormed() bool {
	return (r.fitting == r.rows || r.goodRows() == r.rows && r.mayBeRaw()) && !r.hasUnnamedData()
}

// topLine is one of a file's first lines that is not blank.
type topLine struct {
	text     []byte
	skip     int  // lines before it
	afterGap bool // the line before it is blank
}

func (l topLine) split(delimiter byte) *splitter {
	var s splitter
	if s.split(dialect{Delimiter: delimiter, Quotes: true}, l.text) != nil {
		return &splitter{cells: [][]byte{l.text}}
	}
	return &s
}

func (s *sniffer) findTopLines() {
	most, afterGap := 1, false
	if s.findsHeader() {
		most += mostTitles
	}
	lines := new(dialect).rows(stream.FromBytes(s.head), s.SkipLines)
	for len(s.lines) < most && lines.Scan() {
		blank := text.IsBlank(lines.Text) || s.hasHeader() && len(bytes.Trim(lines.Text, ` "`+string(s.delimiters))) == 0
		if !blank {
			s.lines = append(s.lines, topLine{lines.Text, int(lines.Entry.Line) - 1, afterGap})
		}
		afterGap = blank
	}
	if len(s.lines) == 0 {
		s.lines = []topLine{{skip: s.SkipLines}}
	}
}

// areTitles reports whether the lines above a header are sure to be no part of its table.
func (s *sniffer) areTitles(at int, r *reading) bool {
	var rowLike int64
	for _, title := range s.lines[:at] {
		if s.isPhrase(title) {
			continue
		}
		if title.split(r.Delimiter).filled() >= r.named() {
			return false
		}
		rowLike++
	}
	afterGap := s.lines[at].afterGap
	switch {
	case r.Columns[len(r.Columns)-1].Unnamed && r.named() == 1: // It is a line of one column that ends in a comma.
		return false
	case rowLike > r.rows: // The lines above are the table, and these its summary.
		return false
	case r.namesNumbers():
		return true
	case r.Padded || s.tsv && r.Delimiter != '\t': // It may be a sentence in a file of one column.
		return false
	case r.rows == 0:
		return at == 1 && afterGap
	}
	return afterGap || rowLike == 0
}

// isPhrase reports whether a line is one cell, but for the punctuation of a sentence.
func (s *sniffer) isPhrase(line topLine) bool {
	return !slices.ContainsFunc(s.delimiters, func(delimiter byte) bool {
		row := line.split(delimiter)
		return row.filled() > 1 && !row.padded()
	})
}
