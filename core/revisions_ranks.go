package core

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

// agreement has the ranks that share a cache folder read one commit of a branch, though it moves while they start. The first
// writes its commit to a file, and keeps that locked. So the file counts only while its job runs.
type agreement struct {
	job string

	mu   sync.Mutex
	held []*os.File
}

// commit returns the first rank's. Where the folder cannot be used, each rank keeps its own.
func (a *agreement) commit(branch, own string) string {
	// A launcher may give successive jobs one name. If those overlap, they must not hand on an old commit for ever.
	const startsWithin = 15 * time.Minute
	folder := filepath.Join(storage.CacheDir(), "revisions")
	turn, err := filelock.Lock(filepath.Join(folder, "lock"), 0o600)
	if err != nil {
		return own
	}
	defer turn.Close()
	path := filepath.Join(folder, plan.Hash(a.job, branch))
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > startsWithin {
		_ = os.Remove(path) // Then it is still read.
	}
	file, err := filelock.TryLock(path, 0o600)
	if errors.Is(err, filelock.ErrHeld) {
		if first, err := os.ReadFile(path); err == nil && len(first) == len(own) {
			return string(first)
		}
	}
	if err != nil {
		return own
	}
	_, _ = file.WriteString(own) // The others ignore what is too short.
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held = append(a.held, file)
	return own
}

func (a *agreement) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, file := range a.held {
		_ = file.Close() // It was only a lock.
		filelock.RemoveIfFree(file.Name())
	}
	a.held = nil
}
