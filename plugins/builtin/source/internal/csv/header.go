package csv

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// columnsOf names the columns. One with no name, such as pandas writes for its index, is numbered.
func columnsOf(names []string) []fileColumn {
	columns := numberedColumns(len(names))
	for i := range columns {
		name := strings.TrimSpace(names[i])
		columns[i].Unnamed = name == ""
		if name != "" {
			columns[i].Name = find.FieldName(name)
		}
	}
	return columns
}

// numberedColumns makes no more than checkNames needs to refuse them.
func numberedColumns(n int) []fileColumn {
	columns := make([]fileColumn, min(n, column.MaxFields+1))
	for i := range columns {
		columns[i].Name = "column_" + strconv.Itoa(i)
	}
	return columns
}

func checkNames(columns []fileColumn) error {
	if len(columns) > column.MaxFields {
		return fmt.Errorf("it has more than the limit of %d columns", column.MaxFields)
	}
	seen := map[string]bool{}
	for _, c := range columns {
		if err := text.CheckUTF8([]byte(c.Name)); err != nil {
			return err
		}
		if seen[c.Name] {
			return fmt.Errorf("two columns are named %q; give the columns' `names`, with `header: true` if the file has a header", c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

// namesNumbers reports whether a word stands above a column of numbers, which shows a header.
func (r *reading) namesNumbers() bool {
	return slices.ContainsFunc(r.Columns, func(c fileColumn) bool {
		return !c.Unnamed && c.Numbers > 0 && c.Words == 0 && r.notation.formOf([]byte(c.Name)) == word
	})
}

// checkHeader refuses a header that looks like a row, since that row would be lost.
func (r *reading) checkHeader() error {
	if len(r.Columns) == 0 || r.Columns[0].Unnamed && len(r.Columns) > 1 && r.Columns[0].Numbers > 0 || r.namesNumbers() {
		return nil
	}
	name := cmp.Or(r.nameLikeItsCells(), r.recurring)
	if name == "" {
		return nil
	}
	advice := "`header: true`"
	if r.skip > r.options.SkipLines {
		advice += fmt.Sprintf(" and `skip_lines: %d`", r.skip)
	}
	return fmt.Errorf("line %d looks like a row and not a header, since it has %q; if the file has no header, give the columns' `names` "+
		"and check the `delimiter`; if that line is the header, set %s; if it is a title, set `skip_lines: %d`", r.skip+1, name, advice, r.skip+1)
}

var extension = regexp.MustCompile(`\.[A-Za-z][A-Za-z0-9]{1,4}$`)

// nameLikeItsCells returns a name that is a number above numbers, or a file's name above another's.
func (r *reading) nameLikeItsCells() string {
	var numbered []int
	for i, c := range r.Columns {
		if ext := extension.FindString(c.Name); ext != "" && r.fitting > 0 && strings.HasSuffix(r.firstRow[i], ext) {
			return c.Name
		}
		if r.notation.formOf([]byte(c.Name))&(number|code) != 0 && c.Words <= c.Numbers {
			numbered = append(numbered, i)
		}
	}
	if len(numbered) == 0 || r.areYears(numbered) || r.areDefaultNames(numbered) {
		return ""
	}
	return r.Columns[numbered[0]].Name
}

// areYears recognizes a column for each of several years, in order.
func (r *reading) areYears(columns []int) bool {
	isYear := func(cell string) bool {
		n, err := strconv.Atoi(cell)
		return err == nil && n >= 1800 && n <= 2100
	}
	var names []string
	yearsBelow := r.fitting > 0
	for _, i := range columns {
		if !isYear(r.Columns[i].Name) {
			return false
		}
		names = append(names, r.Columns[i].Name)
		yearsBelow = yearsBelow && isYear(r.firstRow[i])
	}
	return len(names) > 1 && slices.IsSorted(names) && !yearsBelow
}

// areDefaultNames recognizes pandas' 0, 1, 2, where that cannot well be a row.
func (r *reading) areDefaultNames(columns []int) bool {
	const unmistakable = 10
	var below forms
	for n, i := range columns {
		if r.Columns[i].Name != strconv.Itoa(n) {
			return false
		}
		below |= r.Columns[i].Forms
	}
	return len(columns) >= unmistakable || len(columns) > 1 && below&number == fraction
}
