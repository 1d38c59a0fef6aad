package indexdir

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

func TestIndexesOfNoMoreUseAreRemoved(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	get := func(name string) {
		path := filepath.Join(dir, name)
		if f, err := os.Open(path); err == nil {
			MarkUsed(f)
			must(f.Close())
			return
		}
		must(os.WriteFile(path, []byte(name), 0o666))
		Added(path, filepath.Join(data, name))
	}
	expect := func(want ...string) {
		t.Helper()
		entries, _ := os.ReadDir(dir)
		if !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
			t.Errorf("left %v, want %v", entries, want)
		}
	}
	for name, age := range map[string]time.Duration{"deleted": 0, "new": 0, "older": 3 * day, "unused": 31 * day, "used": 31 * day} {
		must(os.WriteFile(filepath.Join(data, name), nil, 0o666))
		get(name)
		must(os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
	}
	get("used")
	must(os.Remove(filepath.Join(data, "deleted")))
	must(os.WriteFile(filepath.Join(dir, "killed.part"), nil, 0o666))
	building, err := filelock.Lock(filepath.Join(dir, "building.part"), 0o666)
	must(err)
	defer building.Close()

	lastPruned.Delete(dir)
	must(os.WriteFile(filepath.Join(data, "next"), nil, 0o666))
	get("next")
	expect("building.part", "new", "next", "older", "used")
	prune(dir, 1)
	expect("building.part", "new", "next", "used")
}
