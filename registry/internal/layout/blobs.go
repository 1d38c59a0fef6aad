// Package layout keeps blobs and tags in a folder, in the OCI image layout. Unlike the store of
// oras-go, it is safe between processes.
package layout

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
)

// ErrChanged is the error for bytes that do not have the digest that names them.
var ErrChanged = errors.New("its content does not match its digest")

// Blobs is a folder of files that are named by their digests. Callers have checked the digests' form.
type Blobs string

// Path is where a blob is, if it is there.
func (b Blobs) Path(d digest.Digest) string {
	return filepath.Join(string(b), oci.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
}

// Put writes content to a path in the folder, if all of it arrives and matches the descriptor.
func (b Blobs) Put(path string, mode fs.FileMode, want oci.Descriptor, content io.Reader) error {
	scratch := filepath.Join(string(b), "ingest")
	sweep(scratch)
	return atomicfile.Fill(path, scratch, mode, func(w *os.File) error { return Copy(w, content, want) })
}

// sweep removes what killed processes left. A live one writes to its file far more often.
func sweep(scratch string) {
	entries, _ := os.ReadDir(scratch)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.Remove(filepath.Join(scratch, entry.Name()))
		}
	}
}

// Verify checks a file against a descriptor.
func Verify(path string, want oci.Descriptor) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return Copy(io.Discard, file, want)
}

// Copy checks what it copies, and reads at most one byte more than the descriptor's size.
func Copy(w io.Writer, content io.Reader, want oci.Descriptor) error {
	verifier := want.Digest.Verifier()
	n, err := io.Copy(io.MultiWriter(w, verifier), io.LimitReader(content, want.Size+1))
	if err != nil {
		return fmt.Errorf("blob %s stopped after %d of %d bytes: %w", want.Digest, n, want.Size, err)
	}
	if n != want.Size || !verifier.Verified() {
		return fmt.Errorf("blob %s: %w", want.Digest, ErrChanged)
	}
	return nil
}
