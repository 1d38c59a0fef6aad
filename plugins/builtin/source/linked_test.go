package source_test

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func versionOf(t *testing.T, d op.Dataset) string {
	t.Helper()
	version, err := d.(op.Versioned).Version(t.Context(), 0)
	must(t, err)
	return version
}

func TestAParquetRowsVersionCoversTheFileThatItNames(t *testing.T) {
	type image struct {
		Bytes []byte `parquet:"bytes,optional"`
		Path  string `parquet:"path"`
	}
	type row struct {
		Image image `parquet:"image"`
	}
	var table bytes.Buffer
	must(t, parquet.Write(&table, []row{{image{Path: "a.png"}}}))
	dir := t.TempDir()
	write(t, dir, "a.png", "old")
	d := open(t, "parquet", params{"path": write(t, dir, "t.parquet", table.Bytes())})
	before := versionOf(t, d)
	write(t, dir, "a.png", "newer")
	expect(t, read(t, d, "image"), `t.parquet:0 image=b"newer"`)
	if versionOf(t, d) == before {
		t.Error("a cache would serve the old image")
	}
}
