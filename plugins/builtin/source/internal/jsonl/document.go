package jsonl

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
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
type document struct {
	in   *stream.Reader
	line int64
}

// splitDocument shows add each element of one array, or else each value of the file.
func splitDocument(in *stream.Reader, add func(index.Entry, []byte) error) error {
	d := &document{in: in, line: 1}
	next, err := d.skipAny(space)
	inArray := next == '['
	if inArray {
		d.consume([]byte{next})
	}
	for err == nil {
		if next, err = d.skipAny(space + ","); err == io.EOF && !inArray {
			return nil
		} else if err == nil && next == ']' && inArray {
			return d.finishArray()
		}
		var row []byte
		if row, err = d.peekValue(); err == nil {
			err = add(index.Entry{Start: in.Offset(), Length: int64(len(row)), Line: d.line}, row)
			d.consume(row)
		}
	}
	if err == io.EOF {
		return fmt.Errorf("line %d: the JSON never ends; the file is cut short, or lacks a quote or a bracket", d.line)
	}
	return err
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
