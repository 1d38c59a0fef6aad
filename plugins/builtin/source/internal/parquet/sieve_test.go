package parquet

import (
	"bytes"
	"testing"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// FuzzSift feeds it small pages, which no file would. What it accepts must be safe to read.
func FuzzSift(f *testing.F) {
	type row struct {
		Plain  []string `parquet:"plain,plain"`
		Shared []string `parquet:"shared,dict"`
	}
	words := []string{"a", "", "bc", "a"}
	for version := 1; version <= 2; version++ {
		var out bytes.Buffer
		if err := pq.Write(&out, []row{{words, words}, {}, {words, words}}, pq.DataPageVersion(version)); err != nil {
			f.Fatal(err)
		}
		file, err := pq.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
		if err != nil {
			f.Fatal(err)
		}
		for _, column := range file.Metadata().RowGroups[0].Columns {
			start, end := chunkRange(&column.MetaData)
			pages := out.Bytes()[start:end]
			if v, err := siftTwoRows(pages); err != nil || string(v.data) != "abca" && string(v.data) != "abc" {
				f.Fatalf("got %q, %v", v.data, err)
			}
			f.Add(pages)
		}
	}
	f.Fuzz(func(t *testing.T, pages []byte) {
		v, err := siftTwoRows(pages)
		for row := int64(0); row < 2 && err == nil; row++ {
			_, err = v.appendRow(nil, row)
		}
		if stream.IsFault(err) {
			t.Errorf("damage counts as a fault of storage: %v", err)
		}
	})
}

func siftTwoRows(pages []byte) (*values, error) {
	v := &values{leaf: &leaf{lists: []uint8{1}, defined: 1}}
	v.Kind, v.Depth = record.Bytes, 1
	size := int64(len(pages))
	open := func() *stream.Reader { return stream.FromBytes(pages) }
	return v, sift(v, open, &format.ColumnMetaData{TotalCompressedSize: size}, &piece{pages: span{0, size}, skip: 1}, 2)
}
