package op

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Columnar is a Segment that holds its samples as columns. If those may lie in a mapped file, it also has a method
// Unchanged() bool, which is asked after they have been read.
type Columnar interface {
	// Column returns all the rows of a field, exactly as Read gives them, or nil if it cannot.
	Column(field string) *record.Column
	// Keys says that row i has the key prefix:first+i.
	Keys() (prefix string, first int64)
}

// Gatherer is a Dataset with no segments that gives any samples as columns, as a table in memory can.
// Sample i has the key GatheredPrefix:i.
type Gatherer interface {
	// Gather calls use with the rows of each field, exactly as Read gives them, or nil where it cannot.
	// The columns are valid until use returns.
	Gather(ctx context.Context, indexes []int64, fields []string, use func([]*record.Column)) error
}

// GatheredPrefix starts the keys of a Gatherer's samples.
const GatheredPrefix = "row"

// Table is many samples as columns. In a column of numbers the rows lie one after another, and fill its Data.
// No two columns share their Data, so a kernel may write to it.
type Table struct {
	Rows    int
	Columns map[string]record.Column
	// Keep is set by a Filter, to the rows that stay, in rising order. The executor removes the others.
	Keep []int32
}

// ColumnKernel applies a step to all the rows of a table, with memory from the chunk, whose Output takes no item.
// It must give the bytes that the step's Kernel gives. If it cannot, or if a row would fail, it reports false.
// The table is then dropped and its rows are computed as samples, so only the Kernel words errors.
type ColumnKernel func(c *Chunk, t *Table) bool
