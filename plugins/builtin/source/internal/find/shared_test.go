package find

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

func TestRanksShareAListingUntilAFolderChanges(t *testing.T) {
	dir := t.TempDir()
	add := func(name string) error {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), nil, 0o666)
	}
	var shared SharedListings[struct{}]
	var listed atomic.Int64
	get := func() *storage.Listing {
		listing, _, err := shared.Get(t.Context(), "key", func() (*storage.Listing, struct{}, error) {
			listed.Add(1)
			listing, err := Files(t.Context(), []string{dir}, nil, op.Env{}, nil)
			return listing, struct{}{}, err
		})
		if err != nil {
			t.Error(err)
		}
		return listing
	}
	for _, c := range []struct {
		change func() error
		files  int
	}{
		{func() error { return add("a/deep/1") }, 1},
		{func() error { return add("a/deep/2") }, 2},
		{func() error { return add("b/1") }, 3},
		{func() error { return os.Remove(filepath.Join(dir, "a/deep/1")) }, 2},
	} {
		if err := c.change(); err != nil {
			t.Fatal(err)
		}
		// A folder that has only just changed is listed again.
		var first *storage.Listing
		for first == nil || !first.Current(t.Context()) {
			if first = get(); first.Len() != c.files {
				t.Fatalf("listed %d files, want %d", first.Len(), c.files)
			}
		}
		listed.Store(0)
		var ranks sync.WaitGroup
		for range 7 {
			ranks.Go(func() {
				if get() != first {
					t.Error("a rank has a listing of its own")
				}
			})
		}
		if ranks.Wait(); listed.Load() != 0 {
			t.Errorf("%d more listings", listed.Load())
		}
	}
}
