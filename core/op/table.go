package op

import "github.com/cedar-engine/cedar-engine/core/record"

// Columnar is a Segment that holds its samples as columns.
type Columnar interface {
	// Column returns all the rows of a field, exactly as Read gives them, or nil if it cannot.
	Column(field string) *record.Column
	// Keys says that row i has the key prefix:first+i.
	Keys() (prefix string, first int64)
}

// Table is many samples as columns. In a column of numbers the rows lie one after another, and fill its Data.
type Table struct {
	Rows    int
	Columns map[string]record.Column
}

// ColumnKernel applies a step to all the rows of a table, with memory from the chunk. It must give the bytes
// that the step's Kernel gives. If it cannot, or if a row would fail, it reports false. The table is then
// dropped and its rows are computed as samples, so only the Kernel words errors.
type ColumnKernel func(c *Chunk, t *Table) bool
