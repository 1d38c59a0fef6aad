package stream

import (
	"bytes"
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
	head, err := in.Peek(8)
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
	case has("\xff\xfe"), has("\xfe\xff"), name == "utf-16-le", isWide(head, 1):
		set = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case name == "utf-16-be", isWide(head, 0):
		set = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case name == "cp1252":
		set = charmap.Windows1252
	case name == "latin-1":
		set = charmap.ISO8859_1
	default:
		return nil, nil
	}
	return set.NewDecoder().Reader(in), nil
}

// isWide recognizes Latin letters in UTF-16 with no mark, which would pass as UTF-8 full of zeros.
func isWide(head []byte, zeroAt int) bool {
	for i := range 8 {
		if i >= len(head) || (head[i] == 0) != (i%2 == zeroAt) {
			return false
		}
	}
	return true
}
