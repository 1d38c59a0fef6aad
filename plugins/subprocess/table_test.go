package subprocess

import (
	"bytes"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// FuzzNewColumn checks that a column of text is either refused, or gives its data in order.
func FuzzNewColumn(f *testing.F) {
	f.Add([]byte("abc"), int64(1), int64(2), 2)
	f.Add([]byte("abc"), int64(2), int64(2), 2)
	f.Add([]byte("abc"), int64(-1), int64(2), 2)
	f.Add([]byte("abc"), int64(1<<62), int64(1<<62), 2)
	f.Add([]byte("abc"), int64(1), int64(1), 3)
	f.Fuzz(func(t *testing.T, data []byte, first, second int64, rows int) {
		rows = min(max(rows, 0), 4)
		parts := []record.Value{record.NewTensor(data, len(data)), record.NewTensor([]int64{first, second}, 2), {}}
		column, err := newColumn(parts, record.Type{Kind: record.String}, rows)
		size := int64(len(data))
		fits := rows == 2 && first >= 0 && second >= 0 && first <= size && second <= size-first
		if fits != (err == nil) {
			t.Fatalf("lengths %d and %d for %d bytes in %d rows gave the error %v", first, second, size, rows, err)
		}
		if fits && !bytes.Equal(column.row(1).Data, data[first:first+second]) {
			t.Fatalf("the second row is %q", column.row(1).Data)
		}
	})
}
