//go:build !linux

package pages

// Take saves live.
func Take(live []byte) (Snapshot, error) { return copyOf(live), nil }
