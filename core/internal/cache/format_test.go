package cache

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

type numbered struct{}

func (numbered) Version(_ context.Context, index int64) (string, error) {
	return fmt.Sprint("sample ", index), nil
}

// testdata/cedar-v1 is frozen. It holds a result, and a sample that a filter dropped.
func TestTheFrozenDiskCacheStillHits(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	store := Open(Config{Dir: dir, Log: slog.Default()})
	defer store.Close()
	view := store.View(numbered{}, "00112233445566778899aabbccddeeff", "greet")
	get := func(index int64) (it op.Item, hit bool) {
		hit = view.Get(view.Key(t.Context(), index), &it, new(record.Decoder), record.NewAligned)
		return it, hit
	}
	if it, hit := get(0); !hit || it.Key != "first" || !it.Get("text").Equal(record.NewString("hello")) {
		t.Errorf("the result became %+v", it)
	}
	if it, hit := get(1); !hit || !it.Dropped {
		t.Errorf("the dropped sample became %+v", it)
	}
	if used, valid := readUsage(store.disk.root); !valid || used < 2*diskBlock {
		t.Errorf("the count of bytes became %d", used)
	}
	if entries, err := List(dir); err != nil || len(entries) != 1 || entries[0].Label != "greet" || entries[0].Samples != 2 {
		t.Errorf("the listing is %+v, %v", entries, err)
	}
}
