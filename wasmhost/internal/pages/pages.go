// Package pages puts a range of memory back as it was, at a cost that follows the pages that were written.
package pages

import "bytes"

// Snapshot holds the content of a range of memory.
type Snapshot interface {
	Restore() error
	// Close frees the copy. The caller still unmaps the range.
	Close()
}

// fullCopy works everywhere, and costs as much as the range is long.
type fullCopy struct{ live, saved []byte }

func copyOf(live []byte) Snapshot { return fullCopy{live, bytes.Clone(live)} }

func (c fullCopy) Restore() error {
	copy(c.live, c.saved)
	return nil
}

func (fullCopy) Close() {}
