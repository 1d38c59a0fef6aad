package jsonl

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

const space = " \t\r\n"

// isDocument recognizes JSON whose rows are not its lines: an array, or objects that are indented.
func isDocument(in *stream.Reader) bool {
	const sight = 4 << 10
	stream.SkipMark(in)
	head, _ := in.Peek(sight) // The scan meets any error again.
	head = bytes.TrimLeft(head[:min(len(head), sight)], space)
	rest, isObject := bytes.CutPrefix(head, []byte("{"))
	rest = bytes.TrimLeft(rest, " \t")
	return bytes.HasPrefix(head, []byte("[")) || isObject && len(rest) > 0 && (rest[0] == '\r' || rest[0] == '\n')
}

// document finds where rows start and end. Whether they are valid is for the parser to say.
// It is a shards.Splitter.
type document struct {
	in      *stream.Reader
	line    int64
	inArray bool
}

func newDocument(in *stream.Reader) *document {
	d := &document{in: in, line: 1}
	next, _ := d.skipAny(space) // The first row meets any error again.
	if d.inArray = next == '['; d.inArray {
		d.consume([]byte{next})
	}
	return d
}

// next returns an element of the one array, or else a value of the file. It is good until the next call.
func (d *document) next() (row []byte, e index.Entry, err error) {
	next, err := d.skipAny(space + ",")
	if err == io.EOF && !d.inArray {
		return nil, e, err
	} else if err == nil && next == ']' && d.inArray {
		return nil, e, cmp.Or(d.finishArray(), io.EOF)
	}
	if row, err = d.peekValue(); err == io.EOF {
		return nil, e, fmt.Errorf("line %d: the JSON never ends; the file is cut short, or lacks a quote or a bracket", d.line)
	}
	e = index.Entry{Start: d.in.Offset(), Length: int64(len(row)), Line: d.line}
	d.consume(row)
	return row, e, err
}

func (d *document) Append(content []byte) ([]byte, index.Entry, error) {
	row, e, err := d.next()
	return buffers.Append(content, row), e, err
}

func (d *document) Place() (at shards.Place, more bool) {
	return shards.Place{Offset: d.in.Offset(), Lines: d.line - 1}, true
}

func (d *document) MoveTo(at shards.Place) error {
	d.line = at.Lines + 1
	return d.in.SkipTo(at.Offset)
}

func (d *document) finishArray() error {
	d.consume([]byte("]"))
	if _, err := d.skipAny(space); err == io.EOF {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf(`line %d: text follows the array; the file must be one array of objects, or have an object such as {"text": "..."} on each line`, d.line)
}

func (d *document) consume(peeked []byte) {
	d.line += int64(bytes.Count(peeked, []byte("\n")))
	_ = d.in.Skip(int64(len(peeked))) // It was peeked.
}

// skipAny returns the next byte that is none of chars, and leaves it unread.
func (d *document) skipAny(chars string) (byte, error) {
	for {
		data, err := d.in.Peek(1)
		if err != nil {
			return 0, err
		}
		rest := bytes.TrimLeft(data, chars)
		if d.consume(data[:len(data)-len(rest)]); len(rest) > 0 {
			return rest[0], nil
		}
	}
}

// peekValue returns at least one byte.
func (d *document) peekValue() (data []byte, err error) {
	depth, quoted := 0, false
	for i := 0; i <= text.MaxRecord; i++ {
		if i >= len(data) {
			if data, err = d.in.Peek(i + 1); err != nil {
				return nil, err
			}
		}
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && i > 0 && strings.IndexByte(space+",]", c) >= 0:
			return data[:i], nil
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth <= 0 {
				return data[:i+1], nil
			}
		}
	}
	return nil, fmt.Errorf("line %d: %w", d.line, text.ErrTooLong)
}
