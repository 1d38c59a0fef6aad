package cache

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

type numbered struct{}

func (numbered) Version(_ context.Context, index int64) (string, error) {
	return fmt.Sprint("sample ", index), nil
}

func onDisk(t testing.TB, dir string, limit int64) *View {
	store := Open(Config{Dir: dir, Disk: limit, DiskIndex: 1 << 30, Budget: &memory.Budget{}, Log: slog.Default()})
	t.Cleanup(store.Close)
	return store.View(numbered{}, "00112233445566778899aabbccddeeff", "greet")
}

func get(v *View, index int64) (it op.Item, hit bool) {
	hit = v.Get(v.Key(context.Background(), index), &it, new(record.Decoder), record.NewAligned)
	return it, hit
}

func put(v *View, index int64, text string) {
	it := op.Item{Sample: record.Sample{Key: "first"}, Dropped: text == ""}
	it.Set("text", record.NewString(text))
	v.Put(v.Key(context.Background(), index), &it, record.NewAligned)
}

// frozen copies one of the folders in testdata. Each holds a result, and a sample that a filter dropped.
func frozen(t *testing.T, root string) string {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, root), os.DirFS(filepath.Join("testdata", root))); err != nil {
		t.Fatal(err)
	}
	if entries, err := List(dir); err != nil || len(entries) != 1 || entries[0].Label != "greet" || entries[0].Samples != 2 {
		t.Errorf("the listing is %+v, %v", entries, err)
	}
	return dir
}

func TestTheFrozenDiskCacheStillHits(t *testing.T) {
	dir := frozen(t, "cedar-v2")
	if used, valid := readUsage(dir); !valid || used != total(partitions(dir)) {
		t.Errorf("the count of bytes became %d", used)
	}
	view := onDisk(t, dir, 0)
	if it, hit := get(view, 0); !hit || it.Key != "first" || !it.Get("text").Equal(record.NewString("hello")) {
		t.Errorf("the result became %+v", it)
	}
	if it, hit := get(view, 1); !hit || !it.Dropped {
		t.Errorf("the dropped sample became %+v", it)
	}
}

func TestACacheOfVersion1IsCountedAndMakesWay(t *testing.T) {
	dir := frozen(t, "cedar-v1")
	view := onDisk(t, dir, 10_000)
	if used, _ := readUsage(dir); used != 8192 {
		t.Errorf("it counts as %d bytes", used)
	}
	put(view, 0, string(make([]byte, 5000)))
	entries, _ := List(dir)
	if _, hit := get(view, 0); !hit || len(entries) != 1 || entries[0].Samples != 1 {
		t.Errorf("once its room was needed, there were %+v", entries)
	}

	dir = frozen(t, "cedar-v1")
	if err := Clear(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "cedar-v1")); err == nil {
		t.Error("clearing left it")
	}
}
