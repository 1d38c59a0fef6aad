package wasmhost

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func TestEvictionTakesOnlyModulesThatWereUsedLongestAgo(t *testing.T) {
	const day = 24 * time.Hour
	module := func(digit string) string { return strings.Repeat(digit, 64) }
	folders := []struct {
		name            string
		age             time.Duration
		inRoomy, inNone bool
	}{
		{module("1"), time.Minute, true, true},
		{module("2"), day, true, false},
		{module("3"), 2 * day, false, false},
		{module("4"), 3 * day, true, true}, // used again below
		{"notes", 4 * day, true, true},
	}
	cache := t.TempDir()
	for _, f := range folders {
		dir, then := filepath.Join(cache, f.name), time.Now().Add(-f.age)
		if err := errors.Join(os.CopyFS(dir, fstest.MapFS{"wazero/code": {Data: make([]byte, 100)}}), os.Chtimes(dir, then, then)); err != nil {
			t.Fatal(err)
		}
	}
	if !markUsed(filepath.Join(cache, module("4"))) || markUsed(filepath.Join(cache, module("5"))) {
		t.Fatal("only the first is in the cache")
	}
	for _, limit := range []int64{300, 0} {
		evict(cache, limit)
		for _, f := range folders {
			_, err := os.Stat(filepath.Join(cache, f.name))
			if want := f.inNone || (f.inRoomy && limit > 0); want != (err == nil) {
				t.Errorf("with a limit of %d, %.5s should be kept: %v", limit, f.name, want)
			}
		}
	}
}
