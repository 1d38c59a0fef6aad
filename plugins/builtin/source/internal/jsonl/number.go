package jsonl

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// Python writes these words, which JSON lacks. They pass through the parser as zeros spelled in ways
// that no program writes.
var nonFinite = []struct {
	word, standIn string
	bits          uint64
}{
	{"NaN", "0.0E-000001", 0x7ff8 << 48},
	{"Infinity", "0.0E-000002", 0x7ff0 << 48},
	{"-Infinity", "0.0E-000003", 0xfff0 << 48},
}

func patchNonFinite(row []byte) []byte {
	out := make([]byte, 0, len(row))
	quoted := false
next:
	for i := 0; i < len(row); i++ {
		switch c := row[i]; {
		case quoted && c == '\\' && i+1 < len(row):
			out, i = append(out, c), i+1
		case c == '"':
			quoted = !quoted
		case !quoted && i > 0 && strings.IndexByte(":,[ \t\r\n", row[i-1]) >= 0:
			for _, n := range nonFinite {
				if bytes.HasPrefix(row[i:], []byte(n.word)) {
					out, i = append(append(out, n.standIn...), ' '), i+len(n.word)-1
					continue next
				}
			}
		}
		out = append(out, row[i])
	}
	return out
}

// number converts the digits itself, since sonic would round an integer past int64.
func (t *tape) number(digits string) error {
	if n, ok := shortInteger(digits); ok {
		return t.add(integer, n, "")
	}
	if !strings.ContainsAny(digits, ".eE") {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return t.add(integer, uint64(n), "")
		}
		if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return t.add(unsigned, n, "")
		}
		return t.add(huge, 0, digits)
	}
	for i := 0; t.patched && i < len(nonFinite); i++ {
		if digits == nonFinite[i].standIn {
			return t.add(float, nonFinite[i].bits, "")
		}
	}
	x, _ := strconv.ParseFloat(digits, 64) // Past the range it gives an infinity, as Python does.
	return t.add(float, math.Float64bits(x), "")
}

// shortInteger is the fast way through a row of token ids.
func shortInteger(digits string) (n uint64, ok bool) {
	for i := range len(digits) {
		digit := digits[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + uint64(digit)
	}
	return n, len(digits) <= 18
}
