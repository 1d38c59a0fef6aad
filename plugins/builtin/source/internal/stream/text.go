package stream

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// ByteOrderMark is what some editors put before UTF-8.
const ByteOrderMark = "\xef\xbb\xbf"

// SkipMark consumes a ByteOrderMark, if one comes next.
func SkipMark(in *Reader) {
	if head, _ := in.Peek(len(ByteOrderMark)); bytes.HasPrefix(head, []byte(ByteOrderMark)) {
		_ = in.Skip(int64(len(ByteOrderMark))) // It was peeked.
	}
}

// ToUTF8 returns a reader of in's text as UTF-8, or nil if it is that already. A byte-order mark
// overrules the named character set.
func ToUTF8(in *Reader, name string) (io.Reader, error) {
	const sight = 4 << 10
	head, err := in.Peek(sight)
	if err != nil && err != io.EOF {
		return nil, err
	}
	has := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	var set encoding.Encoding
	switch {
	case has(ByteOrderMark):
		return nil, nil
	case has("\xff\xfe\x00\x00"), has("\x00\x00\xfe\xff"):
		set = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case has("\xff\xfe"), has("\xfe\xff"), name == "utf-16-le":
		set = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case name == "utf-16-be":
		set = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case hasZeroAtLineEnd(head[:min(len(head), sight)]):
		return nil, errZeros
	case name == "cp1252":
		set = charmap.Windows1252
	case name == "latin-1":
		set = charmap.ISO8859_1
	default:
		return nil, nil
	}
	return set.NewDecoder().Reader(in), nil
}

var errZeros = errors.New("it has zero bytes where text has none; if it is UTF-16 with no byte-order mark, give its `encoding`: utf-16-le or utf-16-be")

// hasZeroAtLineEnd looks at both ends of the first line. UTF-16 has a zero there, and would otherwise
// pass as valid UTF-8.
func hasZeroAtLineEnd(head []byte) bool {
	line, rest, _ := bytes.Cut(head, []byte("\n"))
	zero := []byte{0}
	return bytes.HasPrefix(line, zero) || bytes.HasSuffix(line, zero) || bytes.HasPrefix(rest, zero)
}
