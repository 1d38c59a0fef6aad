package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
	"github.com/cedar-engine/cedar-engine/service/server/config"
)

// tenantsFolder has the layout's version in its name. All that it holds can be made again, so a later
// layout starts afresh beside it.
const tenantsFolder = "tenants-v1"

// stateFolder belongs to one server at a time.
type stateFolder struct {
	dir  string
	lock *os.File
}

// lockState gives servers with no file, of which several may share a root, a subfolder each.
func lockState(c *config.Config) (*stateFolder, error) {
	for n := 1; ; n++ {
		dir := string(c.State)
		if n > 1 {
			dir = filepath.Join(dir, fmt.Sprint("server", n))
		}
		state, err := tryLock(dir)
		switch {
		case err == nil:
			return state, nil
		case !errors.Is(err, filelock.ErrHeld):
			return nil, fmt.Errorf("cannot use the state folder %s: %w", dir, err)
		case c.File != "":
			return nil, fmt.Errorf("another server is using the state folder %s: stop it, or set `state` to another folder", dir)
		}
	}
}

func tryLock(dir string) (*stateFolder, error) {
	if err := os.MkdirAll(filepath.Join(dir, tenantsFolder), 0o700); err != nil {
		return nil, err
	}
	lock, err := filelock.TryLock(filepath.Join(dir, "lock"), 0o600)
	if err != nil {
		return nil, err
	}
	return &stateFolder{dir, lock}, nil
}

func (s *stateFolder) path(name string) string { return filepath.Join(s.dir, name) }

func (s *stateFolder) tenant(name string) string { return filepath.Join(s.dir, tenantsFolder, name) }

// caches is the folder that a tenant's process writes, and uploads one that it only reads.
func (s *stateFolder) caches(name string) string  { return filepath.Join(s.tenant(name), "caches") }
func (s *stateFolder) uploads(name string) string { return filepath.Join(s.tenant(name), "uploads") }

func (s *stateFolder) close() error {
	if s == nil {
		return nil
	}
	return s.lock.Close()
}
