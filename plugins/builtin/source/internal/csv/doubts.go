package csv

import (
	"fmt"
	"math"
	"strconv"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// doubtStrings warns of a column that is read as strings, but was probably meant as numbers.
func (t *table) doubtStrings(set *shards.Set, name string, c joined) {
	cause := fmt.Sprintf("is read as strings since %s line %d has %q", c.wordFile, c.WordLine, c.Word)
	switch {
	case c.Forms&word == 0:
	case !t.DecimalComma && formOf(notation{DecimalComma: true}.plain([]byte(c.Word))) == fraction:
		set.Log().Warn(fmt.Sprintf("column %q %s; if that comma is a decimal mark, set `decimal: \",\"`, "+
			"and otherwise mend it or give the column's type in `types`", name, cause))
	case c.Lean > 0:
		set.Log().Warn(fmt.Sprintf("column %q is mostly numbers, but %s; mend that, list it in `nulls`, or give its type in `types`", name, cause))
	}
}

// doubtHeaders warns of the first file whose header looks like a row, which would be lost unnoticed.
func (t *table) doubtHeaders(set *shards.Set) {
	for i, file := range t.files {
		if name := strayNumber(file.Columns); name != "" {
			set.Log().Warn(fmt.Sprintf("the first row of %s is taken as its header, but has the number %s; "+
				"if the file has no header, give the columns' `names`", set.Listing().Key(i), name))
			return
		}
	}
}

// strayNumber returns a column's name that is a number, unless such names count up, as years
// and pandas' default names do.
func strayNumber(columns []columnTally) string {
	var first string
	var last float64
	count := 0
	for _, c := range columns {
		x, err := strconv.ParseFloat(c.Name, 64)
		switch {
		case err != nil || math.IsNaN(x) || math.IsInf(x, 0):
			continue
		case count == 0:
			first = c.Name
		case x != last+1:
			return first
		}
		last, count = x, count+1
	}
	if count > 1 {
		return ""
	}
	return first
}
