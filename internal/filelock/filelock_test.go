package filelock_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

func TestHoldersThatReplaceTheFileLoseNoUpdate(t *testing.T) {
	const holders = 16
	path := filepath.Join(t.TempDir(), "new", "count")
	var group sync.WaitGroup
	for range holders {
		group.Go(func() {
			file, err := filelock.Lock(path, 0o600)
			if err != nil {
				t.Error(err)
				return
			}
			defer file.Close()
			old, err := io.ReadAll(file)
			if err := errors.Join(err, atomicfile.Write(path, append(old, '+'))); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if data, err := os.ReadFile(path); len(data) != holders {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestTryLockFailsOnlyWhileTheFileIsHeld(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	for range 2 {
		file, err := filelock.TryLock(path, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := filelock.TryLock(path, 0o600); !errors.Is(err, filelock.ErrHeld) {
			t.Errorf("a second holder got %v", err)
		}
		file.Close()
	}
}
