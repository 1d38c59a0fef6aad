package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// tally is what the cells of a column have been, in one file or in all.
type tally struct {
	Forms   forms `json:"forms"`
	Numbers int64 `json:"numbers,omitzero"`
	Words   int64 `json:"words,omitzero"`
	// Debits counts the words that are negative numbers to an accountant.
	Debits int64 `json:"debits,omitzero"`
	// Word is the first word, and Varied says that there are others unlike it.
	Word   example `json:"word,omitzero"`
	Varied bool    `json:"varied,omitzero"`
	// Marked is the cell that best shows a doubt about the decimal mark.
	Marked example `json:"marked,omitzero"`
}

// example is a cell for a message.
type example struct {
	Text string `json:"text"`
	Line int64  `json:"line"`
	file string
}

func (e example) String() string { return fmt.Sprintf("%s line %d has %q", e.file, e.Line, e.Text) }

var debit = regexp.MustCompile(`^ *(\(\d[\d.,]*\)|\d[\d.,]*-) *$`)

func (t *tally) add(form forms, cell []byte, line int64) {
	const shown = 40
	if form == word && t.Debits == t.Words && debit.Match(cell) {
		t.Debits++
	}
	cell = cell[:min(len(cell), shown)]
	switch {
	case form == word && t.Words == 0:
		t.Word, t.Words = example{Text: string(cell), Line: line}, 1
	case form == word:
		t.Varied = t.Varied || string(cell) != t.Word.Text
		t.Words++
	case form&number != 0:
		t.Numbers++
	}
	if form&marks&^t.Forms != 0 && (form&unclear != 0 || t.Forms&(maybePoint|unclear) == 0) {
		t.Marked = example{Text: string(cell), Line: line}
	}
	t.Forms |= form
}

func (t *tally) merge(other tally, file string) {
	if t.Words == 0 {
		t.Word, t.Word.file = other.Word, file
	}
	if t.Forms&unclear == 0 {
		t.Marked, t.Marked.file = other.Marked, file
	}
	t.Varied = t.Varied || other.Varied || other.Words > 0 && other.Word.Text != t.Word.Text
	t.Forms |= other.Forms
	t.Numbers += other.Numbers
	t.Words += other.Words
	t.Debits += other.Debits
}

// settleMark adds unclear to the forms, unless the column or else the rest of its file shows one decimal
// mark that all its cells can have.
func (f forms) settleMark(inFile forms) forms {
	shown := cmp.Or(f&(point|comma), inFile)
	if f&(point|maybePoint) != 0 && shown != point || f&(comma|maybeComma) != 0 && shown != comma {
		return f | unclear
	}
	return f
}

// dtype is the type that holds every cell exactly, or 0 if only strings do.
func (f forms) dtype() record.DType {
	switch {
	case f&number == 0 || f&(word|code) != 0 || f&plus != 0 && f&(negative|fraction) == 0:
		return 0
	case f&(fraction|nonFinite) == 0:
		return record.Int64
	case f&longInteger == 0:
		return record.Float64
	}
	return 0
}

// hasStrays reports whether a column was meant as numbers, and its words are slips or marks for no
// value. Many unlike words among integers, as in tickets, make a column of text.
func (t tally) hasStrays() bool {
	const numbersToAWord = 10
	switch {
	case t.Words == 0 || t.Numbers == 0 || t.Forms&(code|unclear) != 0:
		return false
	case t.Words == t.Debits:
		return true
	}
	return t.Numbers > t.Words && (!t.Varied || t.Forms&fraction != 0 || t.Numbers >= numbersToAWord*t.Words)
}

// typeOf gives a column the type that the user chose, or else the one that its cells show.
func (t tally) typeOf(name string, types map[string]record.DType) (record.DType, error) {
	dtype, chosen := types[name]
	if !chosen {
		dtype = t.Forms.dtype()
	}
	switch {
	case !chosen && t.hasStrays():
		return 0, fmt.Errorf("column %q has numbers, but %s; if that means no value, list it in `nulls`, "+
			"and otherwise mend it or set `types: {%s: string}`", name, t.Word, name)
	case dtype != 0 && t.Forms&unclear != 0:
		return 0, fmt.Errorf("the numbers of column %q are ambiguous, since %s; give the decimal mark, as `decimal: \".\"` or `decimal: \",\"`, "+
			"or set `types: {%s: string}`", name, t.Marked, name)
	}
	return dtype, nil
}

// typeNames are the values of the parameter `types`.
var typeNames = map[string]record.DType{
	"string": 0, "bool": record.Bool, "int32": record.Int32, "int64": record.Int64, "float32": record.Float32, "float64": record.Float64,
}

// parseCell reads a cell as dtype, or as a string if that is 0.
func (n notation) parseCell(cell []byte, dtype record.DType) (out column.Cell, err error) {
	if n.isNull(cell) {
		return column.Cell{}, nil
	}
	if dtype == 0 {
		return column.Cell{Token: column.Leaf, Data: cell}, nil
	}
	cell = bytes.Trim(cell, " ")
	if text.IsBlank(cell) || isMissing(cell) {
		return column.Cell{}, nil
	}
	out.Token = column.Leaf
	switch dtype {
	case record.Bool:
		var truth bool
		if truth, err = strconv.ParseBool(string(cell)); truth {
			out.Bits = 1
		}
	case record.Int32, record.Int64:
		var whole int64
		whole, err = strconv.ParseInt(string(respell(cell, n.mark)), 10, 8*dtype.Size())
		out.Bits = uint64(whole)
	default:
		var x float64
		x, err = strconv.ParseFloat(string(respell(cell, n.mark)), 8*dtype.Size())
		if out.Bits = math.Float64bits(x); dtype == record.Float32 {
			out.Bits = uint64(math.Float32bits(float32(x)))
		}
	}
	if err != nil {
		return out, fmt.Errorf("%.40q is no %s; see `decimal` and `nulls` for other spellings", cell, dtype)
	}
	return out, nil
}
