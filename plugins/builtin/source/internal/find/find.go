// Package find locates a source's files, and holds the rules that all sources follow.
package find

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// MaxSample is the most bytes that one sample may take.
const MaxSample = 1 << 30

// TooLarge is the error for something past MaxSample.
func TooLarge(what string, size int64) error {
	return fmt.Errorf("%s has %d bytes, but the limit is 1 GiB", what, size)
}

// PathParam describes the first parameter of a source.
func PathParam() op.Param {
	return op.Param{
		Name: "path", Type: op.Paths, Required: true,
		Doc: "A file, folder, glob, brace range or URL, or a list of them.",
	}
}

// ExcludeParam describes the last parameter of a source.
func ExcludeParam() op.Param {
	return op.Param{
		Name: "exclude", Type: op.Strings, InData: true,
		Doc: "Files and folders to pass over, as globs. One with no slash matches a name at any depth, and any other starts at the source's folder.",
	}
}

// Files lists paths, on disk or in an object store. Exclude and choose are as in storage.Options.
func Files(ctx context.Context, paths, exclude []string, env op.Env, choose func(storage.Entry) bool) (*storage.Listing, error) {
	return storage.Expand(ctx, paths, storage.Options{Dir: env.Dir, Choose: choose, Exclude: exclude, Remote: objectstore.New(env)})
}

// HasExtension ignores case, and takes extensions with or without their first dot.
func HasExtension(name string, extensions []string) bool {
	return slices.ContainsFunc(extensions, func(want string) bool {
		want = strings.TrimPrefix(want, ".")
		start := len(name) - len(want)
		return start > 0 && name[start-1] == '.' && strings.EqualFold(name[start:], want)
	})
}

// Spellings lists a file's name as written, and then with its accents composed or apart. macOS takes
// them for one name, so a list made there may not match its files on Linux.
func Spellings(name string) []string {
	all := []string{name}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if other := form.String(name); other != name {
			all = append(all, other)
		}
	}
	return all
}

// ReadWhole reads a file into the chunk's memory. Faults that may pass are marked Transient.
func ReadWhole(ctx context.Context, c *op.Chunk, store storage.Store, name string) ([]byte, error) {
	f, err := store.Open(ctx, name)
	if errors.Is(err, storage.ErrBrokenLink) {
		return nil, err
	} else if err != nil {
		return nil, Fault(err)
	}
	defer f.Close()
	size := f.Info().Size
	if size > MaxSample {
		return nil, TooLarge("the file", size)
	}
	if err := c.Reserve(size); err != nil {
		return nil, err
	}
	data := c.Alloc(int(size))
	return data, Fault(f.ReadAt(ctx, data, 0))
}

// Fault marks an error from storage, which says nothing about the sample and so must not skip it.
func Fault(err error) error {
	switch {
	case err == nil || op.IsFatal(err):
		return err
	case errors.Is(err, storage.ErrChanged) || errors.Is(err, roots.ErrNotGranted):
		return op.Fatal(err)
	}
	return op.Transient(err)
}

// Schema is that of a source whose Spec declares all its fields.
func Schema(spec op.Spec) record.Schema {
	schema := record.Schema{}
	for _, port := range spec.Writes {
		schema = schema.With(port.Field, port.Type)
	}
	return schema
}

// FieldName is the field for a column of the data. It steps aside for the sample's own key.
func FieldName(column string) string {
	if strings.TrimRight(column, "_") == record.KeyField {
		return column + "_"
	}
	return column
}

// Digest hashes texts into a short one.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
