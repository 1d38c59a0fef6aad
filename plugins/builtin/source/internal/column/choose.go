package column

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Param describes the choice of a table's columns.
func Param() op.Param {
	return op.Param{Name: "columns", Type: op.Strings, Doc: "Read only these fields, and those nested in them. The default is all."}
}

// ErrTooMany is the error for a table past MaxFields.
var ErrTooMany = fmt.Errorf("it has more than %d fields; list those that you need in `columns`", MaxFields)

// Chosen reports whether the parameter's value takes in a field.
func Chosen(columns []string, field string) bool {
	return len(columns) == 0 || slices.ContainsFunc(columns, func(column string) bool { return record.Within(field, column) })
}

// CheckChoice refuses a column that takes in none of the fields.
func CheckChoice(columns, fields []string) error {
	for _, column := range columns {
		if !slices.ContainsFunc(fields, func(field string) bool { return record.Within(field, column) }) {
			return op.BadParam("columns", "has an %w", op.Unknown("column", column, fields))
		}
	}
	return nil
}
