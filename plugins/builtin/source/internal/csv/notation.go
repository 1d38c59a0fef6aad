package csv

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// forms is the set of things that a column's cells have been. The numbers are stored in indexes.
type forms uint16

const (
	empty forms = 1 << iota
	integer
	longInteger // one that a float64 would round
	fraction
	nonFinite
	word
	missing // a word such as NA
	code    // digits that a number would not keep, such as 007
	plus    // an integer such as +49, which may be a code
	negative

	// The rest say what cells show of a decimal mark that the user has not given.
	point      // 1.5
	comma      // 1,5
	maybePoint // 1.234, which with a decimal comma is over a thousand
	maybeComma // 1,234
	unclear    // a number whose value nothing in the file can settle

	number = integer | longInteger | fraction
	marks  = point | comma | maybePoint | maybeComma | unclear
)

// missingWords are what R, pandas, databases and spreadsheets write in place of a number.
var missingWords = []string{
	"na", "n/a", "n.a.", "<na>", "#na", "#n/a", "#n/a n/a", "null", "none", `\n`,
	"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isMissing(cell []byte) bool {
	return len(cell) > 0 && !isDigit(cell[len(cell)-1]) &&
		slices.ContainsFunc(missingWords, func(w string) bool { return len(w) == len(cell) && strings.EqualFold(w, string(cell)) })
}

// notation is how a file spells numbers and nulls.
type notation struct {
	mark  byte // the decimal mark, or 0 if the cells must show it
	nulls []string
	// semicolons means that the file has the delimiter which spreadsheets use beside a decimal comma.
	semicolons bool
}

func (n notation) isNull(cell []byte) bool {
	return len(n.nulls) > 0 && slices.ContainsFunc(n.nulls, func(word string) bool { return string(bytes.Trim(cell, " ")) == word })
}

func (n notation) formOf(cell []byte) forms {
	if text.IsBlank(cell) || n.isNull(cell) {
		return empty
	}
	cell = bytes.Trim(cell, " ")
	switch string(cell) {
	case "NaN", "nan", "NAN", "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity":
		return nonFinite
	}
	switch last := cell[len(cell)-1]; {
	case isMissing(cell):
		return missing
	case last != '.' && !isDigit(last), cell[0] >= 'A' && cell[0] <= 'z': // Most text ends here.
		return word
	case n.mark != 0:
		return plainForm(respell(cell, n.mark))
	}
	return n.formWithAnyMark(cell)
}

// formWithAnyMark reads a cell with each decimal mark. It takes none from a comma unless the file has
// semicolons, since 1,5 may as well be a list.
func (n notation) formWithAnyMark(cell []byte) forms {
	withPoint := plainForm(respell(cell, '.'))
	hasPoint := bytes.IndexByte(cell, '.') >= 0
	if bytes.IndexByte(cell, ',') < 0 && (!n.semicolons || !hasPoint) || withPoint == code {
		return withPoint
	}
	withComma := plainForm(respell(cell, ','))
	switch {
	case withPoint&fraction != 0 && withComma&number != 0:
		return withPoint | maybePoint
	case withPoint&fraction != 0:
		return withPoint | point
	case withComma&fraction != 0 && n.semicolons && withPoint&number != 0:
		return withComma | maybeComma
	case withComma&fraction != 0 && n.semicolons:
		return withComma | comma
	case (withPoint|withComma)&number != 0:
		return fraction | unclear
	}
	return word
}

var (
	groupedWithPoint = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}([,\x{a0}\x{202f}]\d{3})+(\.\d*)?$`)
	groupedWithComma = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}([.\x{a0}\x{202f}]\d{3})+(,\d*)?$`)
)

// respell writes a number as strconv expects it: with a decimal point, and no separators between
// thousands. What is no number with that mark stays none.
func respell(cell []byte, mark byte) []byte {
	if !slices.ContainsFunc(cell, func(c byte) bool { return c == ',' || c == '.' && mark == ',' || c >= 0x80 }) {
		return cell
	}
	const longest = 400 // more digits than a float64 has before its point
	if len(cell) > longest {
		return nil
	}
	grouped, separator := groupedWithPoint, ','
	if mark == ',' {
		grouped, separator = groupedWithComma, '.'
	}
	isSeparator := func(c rune) bool { return c == separator || c == '\u00a0' || c == '\u202f' }
	if bytes.ContainsFunc(cell, isSeparator) && !grouped.Match(cell) {
		return nil
	}
	return bytes.Map(func(c rune) rune {
		switch {
		case isSeparator(c):
			return -1
		case c == rune(mark):
			return '.'
		case c == '−':
			return '-'
		}
		return c
	}, cell)
}

// plainForm takes as numbers only cells that a program would have written for one, so that a code
// keeps its spelling.
func plainForm(cell []byte) forms {
	digits, sign := cell, forms(0)
	if rest, ok := bytes.CutPrefix(cell, []byte("-")); ok {
		digits, sign = rest, negative
	} else if rest, ok := bytes.CutPrefix(cell, []byte("+")); ok {
		digits, sign = rest, plus
	}
	rest := bytes.TrimLeft(digits, "0123456789")
	whole := len(digits) - len(rest)
	switch {
	case whole == 0 && !bytes.HasPrefix(rest, []byte(".")) || len(bytes.Trim(rest, "0123456789.eE+-")) > 0:
		return word
	case whole > 1 && digits[0] == '0':
		return code
	case len(rest) > 0:
		if _, err := strconv.ParseFloat(string(cell), 64); err != nil {
			return word
		}
		return fraction | sign
	}
	n, err := strconv.ParseInt(string(cell), 10, 64)
	if err != nil {
		return code
	} else if n > 1<<53 || n < -1<<53 {
		return longInteger | sign
	}
	return integer | sign
}
