package csv

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// forms is the set of things that a column's cells have been. The numbers are stored in indexes.
type forms uint8

const (
	empty forms = 1 << iota
	integer
	longInteger // one that a float64 would round
	fraction
	nonFinite
	word
)

// columnTally is one column of one file.
type columnTally struct {
	Name    string `json:"name"`
	Unnamed bool   `json:"unnamed,omitzero"`
	Forms   forms  `json:"forms"`
	// Lean is the count of its numbers less that of its words, of which Word is the first.
	Lean     int64  `json:"lean"`
	Word     string `json:"word,omitzero"`
	WordLine int64  `json:"word_line,omitzero"`
}

func (c *columnTally) add(n notation, cell []byte, line int64) {
	form := empty
	if !n.isNull(cell) {
		form = formOf(n.plain(cell))
	}
	if form == word && c.Forms&word == 0 {
		c.Word, c.WordLine = fmt.Sprintf("%.40s", cell), line
	}
	if c.Forms |= form; form == word {
		c.Lean--
	} else if form != empty {
		c.Lean++
	}
}

// formOf takes as numbers only cells that a program would have written for one, so that a code such
// as 007 or +49 keeps its spelling.
func formOf(cell []byte) forms {
	if text.IsBlank(cell) {
		return empty
	}
	cell = bytes.Trim(cell, " ")
	switch string(cell) {
	case "NaN", "nan", "inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity":
		return nonFinite
	}
	digits := bytes.TrimPrefix(cell, []byte("-"))
	rest := bytes.TrimLeft(digits, "0123456789")
	whole := len(digits) - len(rest)
	if whole == 0 && !bytes.HasPrefix(rest, []byte(".")) || whole > 1 && digits[0] == '0' || len(bytes.Trim(rest, "0123456789.eE+-")) > 0 {
		return word
	}
	if len(rest) > 0 {
		if _, err := strconv.ParseFloat(string(cell), 64); err != nil {
			return word
		}
		return fraction
	}
	n, err := strconv.ParseInt(string(cell), 10, 64)
	if err != nil {
		return word
	} else if n > 1<<53 || n < -1<<53 {
		return longInteger
	}
	return integer
}

// dtype is the type that holds every cell exactly, or 0 if only strings do.
func (f forms) dtype() record.DType {
	switch f &^= empty; {
	case f == 0 || f == nonFinite:
		return 0
	case f&^(integer|longInteger) == 0:
		return record.Int64
	case f&(longInteger|word) == 0:
		return record.Float64
	}
	return 0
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
	if text.IsBlank(cell) {
		return column.Cell{}, nil
	}
	out.Token, cell = column.Leaf, bytes.Trim(cell, " ")
	switch dtype {
	case record.Bool:
		var truth bool
		if truth, err = strconv.ParseBool(string(cell)); truth {
			out.Bits = 1
		}
	case record.Int32, record.Int64:
		var whole int64
		whole, err = strconv.ParseInt(string(cell), 10, 8*dtype.Size())
		out.Bits = uint64(whole)
	default:
		var x float64
		x, err = strconv.ParseFloat(string(n.plain(cell)), 8*dtype.Size())
		if out.Bits = math.Float64bits(x); dtype == record.Float32 {
			out.Bits = uint64(math.Float32bits(float32(x)))
		}
	}
	if err != nil {
		return out, fmt.Errorf("%.40q is no %s; see `decimal` and `nulls` for other spellings", cell, dtype)
	}
	return out, nil
}
