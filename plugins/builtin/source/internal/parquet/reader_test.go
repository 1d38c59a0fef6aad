package parquet

import (
	"bytes"
	"testing"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// FuzzChunkReader damages pages, which a fuzzed file seldom gets to. What it accepts must be safe to read.
func FuzzChunkReader(f *testing.F) {
	type row struct {
		Plain  []string `parquet:"plain,plain"`
		Shared []string `parquet:"shared,dict"`
		Delta  []string `parquet:"delta"`
	}
	words := []string{"a", "", "bc", "a"}
	for version := 1; version <= 2; version++ {
		var out bytes.Buffer
		if err := pq.Write(&out, []row{{words, words, words}, {}, {words, words, words}}, pq.DataPageVersion(version)); err != nil {
			f.Fatal(err)
		}
		file, err := pq.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
		if err != nil {
			f.Fatal(err)
		}
		for _, column := range file.Metadata().RowGroups[0].Columns {
			at := chunkRange(&column.MetaData)
			pages := out.Bytes()[at.Start:at.End]
			if v, err := lastTwoRows(pages); err != nil || v.count != 4 || string(v.contentOf(2)) != "bc" {
				f.Fatalf("got %v, %v", v, err)
			}
			f.Add(pages)
		}
	}
	f.Fuzz(func(t *testing.T, pages []byte) {
		v, err := lastTwoRows(pages)
		for row := 0; row < 2 && err == nil; row++ {
			_, err = v.appendItem(nil, 0, row)
		}
		if stream.IsFault(err) {
			t.Errorf("damage counts as a fault of storage: %v", err)
		}
	})
}

func lastTwoRows(pages []byte) (*values, error) {
	l := &leaf{Physical: format.ByteArray, Lists: []uint8{1}, Defined: 1}
	l.Kind, l.Depth = record.Bytes, 1
	all := span{0, int64(len(pages))}
	file := &dataFile{fetched: []fetched{{all, pages}}}
	return file.newChunkReader(l, &piece{Pages: all}).readRows(1, 2)
}
