package find

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Packing says how the files of a Kind may be compressed.
type Packing int

// The kinds of Packing.
const (
	// Unpacked files are read as they are.
	Unpacked Packing = iota
	// PackedWhole files may have gone through a compressor.
	PackedWhole
	// PackedInside files compress their own pages, and may have that codec's name as a second extension.
	PackedInside
)

// Kind describes the files that a source reads.
type Kind struct {
	Extensions []string
	Packing    Packing
	// Looks, if set, reports whether a file that starts with these bytes is of this kind.
	Looks func(head []byte) bool
}

// Census accounts for the files below a source's path: one of the source's own kind is read or refused,
// and the others are passed over. Show it each file, and then ask for its Verdict.
type Census struct {
	Kind
	// AdmitTwins leaves it to the caller to choose between a file and its own unpacked copy.
	AdmitTwins bool
	// nameless are the files whose names do not say what they are, and zips the archives.
	nameless, zips []string
	// unpacked has the location of each file that a folder gave, by what that would be once unpacked.
	unpacked map[string]string

	mu      sync.Mutex
	refused map[string]string // from a location to the reason
}

// Admit reports whether to read a file.
func (c *Census) Admit(e storage.Entry) bool {
	stem, suffixes, own := peel(e.Name, c.Extensions)
	chosen := e.Matched && c.Packing != Unpacked
	switch {
	case !own:
		if !chosen {
			c.noteStranger(e)
		}
		return chosen
	case slices.ContainsFunc(suffixes, fragment.MatchString):
		if !chosen {
			c.Refuse(e.Location(), "seems to be a piece of a file, a copy or an unfinished download; complete it and give it its plain extension")
		}
		return chosen
	case len(suffixes) > 0 && !c.unpacks(suffixes):
		c.Refuse(e.Location(), "is packed as "+e.Name[len(stem):]+", which this source cannot read; unpack it")
		return false
	}
	if c.Packing == PackedWhole && !e.Matched && !c.AdmitTwins {
		c.noteTwin(e, stem)
	}
	return true
}

func (c *Census) unpacks(suffixes []string) bool {
	if len(suffixes) > 1 {
		return false
	}
	return c.Packing == PackedWhole && slices.Contains(readablePackers, suffixes[0]) ||
		c.Packing == PackedInside && (isPacker(suffixes[0]) || suffixes[0] == "br")
}

// noteTwin refuses a file beside its own unpacked copy, as gunzip -k leaves it.
func (c *Census) noteTwin(e storage.Entry, stem string) {
	if c.unpacked == nil {
		c.unpacked = map[string]string{}
	}
	plain, this := storage.Entry{Folder: e.Folder, Name: stem}.Location(), e.Location()
	if other, ok := c.unpacked[plain]; ok && other != this {
		c.Refuse(max(this, other), "seems to hold the same samples as "+path.Base(min(this, other))+"; to read both, use a glob")
	}
	c.unpacked[plain] = this
}

// noteStranger sees to a file whose name does not say that it is of this kind, but which may be.
func (c *Census) noteStranger(e storage.Entry) {
	const choose = "has no extension that says what it holds; to read it, name it or use a glob"
	switch last := Extension(e.Name); {
	case last == "zip" && c.Packing != Unpacked:
		c.zips = append(c.zips, e.Location())
	case isPacker(last):
		if c.Packing == PackedWhole && !plainExtension.MatchString(UnpackedName(e.Name)) {
			c.Refuse(e.Location(), choose)
		}
	case plainExtension.MatchString(e.Name):
	case c.Looks != nil:
		c.nameless = append(c.nameless, e.Location())
	case bareShard.MatchString(e.Name):
		c.Refuse(e.Location(), choose)
	}
}

// Refuse records a file that cannot be read. The reason follows its name, and ends with a way out.
func (c *Census) Refuse(location, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused == nil {
		c.refused = map[string]string{}
	}
	c.refused[location] = reason
}

// Verdict looks into the files whose names left a doubt, and returns an error if any file is refused.
// It takes what the listing gave, and passes its error on if there is no refusal to explain that.
func (c *Census) Verdict(ctx context.Context, listing *storage.Listing, err error) error {
	if err == nil && len(c.refused) == 0 {
		err = c.inspect(ctx, listing)
	}
	if len(c.refused) == 0 {
		return err
	}
	first := ""
	for location := range c.refused {
		if first == "" || location < first {
			first = location
		}
	}
	pattern, more := path.Base(first), ""
	if others := len(c.refused) - 1; others > 0 {
		more = fmt.Sprintf(" (%d more file(s) cannot be read either)", others)
		if plainExtension.MatchString(pattern) {
			pattern = "*" + path.Ext(pattern)
		}
	}
	return fmt.Errorf("%s %s, or pass over it with `exclude: %q`%s", first, c.refused[first], pattern, more)
}

func (c *Census) inspect(ctx context.Context, listing *storage.Listing) error {
	const atOnce = 32
	present := sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for i := range listing.Len() {
			names[path.Base(listing.Key(i))] = true
		}
		return names
	})
	slices.Sort(c.nameless)
	// A few refusals are enough, and a million files may lack their extension.
	for some := range slices.Chunk(slices.Concat(c.zips, c.nameless), atOnce) {
		var group errgroup.Group
		for _, location := range some {
			group.Go(func() error { return c.inspectFile(ctx, listing.Store(), location, present) })
		}
		if err := group.Wait(); err != nil || len(c.refused) > 0 {
			return err
		}
	}
	return nil
}

func (c *Census) inspectFile(ctx context.Context, store storage.Store, location string, present func() map[string]bool) error {
	const headSize = 512
	f, err := store.Open(ctx, location)
	if isUnreadable(err) {
		return nil // Nothing says that it is data.
	} else if err != nil {
		return err
	}
	defer f.Close()
	if Extension(location) == "zip" {
		if member := c.missedMember(readerAt{ctx, f}, present()); member != "" {
			c.Refuse(location, "is an archive that holds "+member+"; unpack it")
		}
		return nil
	}
	head := make([]byte, min(f.Info().Size, headSize))
	if err := f.ReadAt(ctx, head, 0); err != nil {
		return err
	}
	if c.Looks(head) {
		c.Refuse(location, "is of the kind that this source reads, but lacks an extension such as ."+c.Extensions[0]+"; rename it")
	}
	return nil
}

// missedMember names a file of this kind in a zip archive, unless it has been unpacked beside the archive.
func (c *Census) missedMember(file readerAt, present map[string]bool) string {
	archive, err := zip.NewReader(file, file.Info().Size)
	if archive == nil {
		return fmt.Sprintf("unknown files (%v)", err)
	}
	for _, member := range archive.File {
		name := path.Base(strings.ReplaceAll(member.Name, `\`, "/"))
		if _, _, own := peel(name, c.Extensions); own && !present[name] && !storage.IsClutter(name) && !IsDescription(name) {
			return member.Name
		}
	}
	return ""
}

type readerAt struct {
	ctx context.Context
	storage.File
}

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) {
	n := max(0, min(int64(len(p)), r.Info().Size-offset))
	if n > 0 {
		if err := r.File.ReadAt(r.ctx, p[:n], offset); err != nil {
			return 0, err
		}
	}
	if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return len(p), nil
}
