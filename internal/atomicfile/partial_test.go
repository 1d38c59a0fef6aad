package atomicfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAWriteRemovesOnlyWhatKilledWritersLeft(t *testing.T) {
	dir := t.TempDir()
	stays := map[string]bool{
		"." + strings.Repeat("A", 26) + ".tmp": false, "state.json.ABCD2345.tmp": false,
		"notes.tmp": true, "data.TRAINING.tmp": true,
	}
	for name := range stays {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	// The outer write can finish only if the inner one spares its file.
	err := Fill(filepath.Join(dir, "other"), dir, 0o444, func(*os.File) error { return Write(filepath.Join(dir, "state.json"), nil) })
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range stays {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
