//go:build !linux

package arena

// Only Linux can take pages out of a mapped file. Elsewhere they last as long as the file.
func (b *buffer) dropPages() {}
