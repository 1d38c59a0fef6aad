// Package text splits text into lines, and is the source of that name.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// MaxRecord is the most bytes in one record.
const MaxRecord = 64 << 20

// ErrTooLong is the error for a record past MaxRecord.
var ErrTooLong = errors.New("the record is longer than the limit of 64 MiB")

// Scanner yields records of one line or more, less their line ends and byte-order marks.
type Scanner struct {
	// Continues, if set, sees each line in turn and says whether its record goes on in the next.
	Continues func(line []byte) bool
	KeepBlank bool
	Entry     index.Entry
	// Text is good until the next call of Scan, and Lines counts its lines. After ErrUnfinished or
	// ErrTooLong they are those that Continues has seen.
	Text  []byte
	Lines int
	Err   error

	in      *stream.Reader
	newline byte
	lines   int64
}

// NewScanner takes LF and CRLF as line ends, or a lone CR if the text starts with no LF in sight.
func NewScanner(in *stream.Reader) *Scanner {
	const sight = 64 << 10
	s := &Scanner{in: in, newline: '\n'}
	head, _ := in.Peek(sight) // Scan meets any error again.
	if head = head[:min(len(head), sight)]; bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(0, len(head)-1)], '\r') >= 0 {
		s.newline = '\r'
	}
	return s
}

// Scan moves to the next record, and is false at the end or on an error.
func (s *Scanner) Scan() bool {
	stream.SkipMark(s.in) // Files that were joined have one at each seam.
	s.Entry = index.Entry{Start: s.in.Offset(), Line: s.lines + 1}
	s.Lines = 0
	for start := 0; ; {
		data, end, err := s.findEnd(start)
		if err != nil {
			s.Text, s.Err = data[:min(start, len(data))], err
			return false
		}
		if len(data) == 0 {
			return false
		}
		s.lines++
		s.Lines++
		if s.Continues == nil || !s.Continues(data[start:end]) {
			s.Text = bytes.TrimRight(data[:end], "\r")
			s.Entry.Length = int64(len(s.Text))
			_ = s.in.Skip(int64(min(end+1, len(data)))) // It was peeked.
			return true
		}
		if start = end + 1; start > len(data) {
			s.Text, s.Err = data, fmt.Errorf("line %d: %w", s.Entry.Line, ErrUnfinished)
			return false
		}
	}
}

// ErrUnfinished means that the text ended while Continues wanted more.
var ErrUnfinished = errors.New("the record never ends")

// findEnd returns the unread text, and where in it the line ends that includes the offset from.
func (s *Scanner) findEnd(from int) (data []byte, end int, err error) {
	for {
		data, err = s.in.Peek(from + 1)
		if err != nil && err != io.EOF {
			return nil, 0, err
		}
		at := bytes.IndexByte(data[from:], s.newline)
		if end = len(data); at >= 0 {
			end = from + at
		}
		if end > MaxRecord {
			return data, 0, fmt.Errorf("line %d: %w", s.Entry.Line, ErrTooLong)
		}
		if at >= 0 || err == io.EOF {
			return data, end, nil
		}
		from = end
	}
}

// IsBlank reports whether a line has nothing but spaces and tabs.
func IsBlank(line []byte) bool {
	for _, c := range line {
		if c != ' ' && c != '\t' {
			return false
		}
	}
	return true
}

// ErrNotUTF8 is the error for text in a character set that was not named.
var ErrNotUTF8 = errors.New("it is not valid UTF-8; if the file is in another character set, give its `encoding`, such as cp1252")

// CheckUTF8 refuses text in another character set.
func CheckUTF8(line []byte) error {
	if !column.ValidUTF8(line) {
		return ErrNotUTF8
	}
	return nil
}
