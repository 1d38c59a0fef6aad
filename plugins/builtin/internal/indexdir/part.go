package indexdir

import (
	"errors"
	"os"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

const partSuffix = ".part"

// Part is an index that is being written. Its file is also the lock, so a builder that is killed
// leaves nothing that the next does not reuse.
type Part struct {
	*os.File
	index     string
	committed bool
}

// Begin returns an empty Part, or filelock.ErrHeld while another builds that index.
func Begin(index string) (*Part, error) {
	f, err := filelock.TryLock(index+partSuffix, 0o666)
	if err != nil {
		return nil, err
	}
	if err := f.Truncate(0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Part{File: f, index: index}, nil
}

// Commit puts what was written in the index's place.
func (p *Part) Commit() error {
	err := os.Rename(p.Name(), p.index)
	p.committed = err == nil
	return err
}

// End gives up the lock, and drops what was not committed.
func (p *Part) End() {
	if !p.committed {
		_ = os.Remove(p.Name()) // If it stays, the next builder reuses it.
	}
	_ = p.Close()
}
