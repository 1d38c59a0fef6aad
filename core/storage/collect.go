package storage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// collector is the Visitor that gathers the files of one term.
type collector struct {
	term
	below    string // the term's folder, relative to the Listing's root
	options  Options
	excluded exclusion
	// entering is told of each folder before it is read.
	entering func(folder string)

	folders map[string]*nameList
	// excludedAny says that a glob may have matched something, even if no file is left.
	excludedAny bool
	// The files of a folder mostly come together, and then share its location.
	lastFolder, lastLocation string
}

func (c *collector) collect(ctx context.Context, store Store) ([]run, error) {
	c.folders, c.lastLocation = map[string]*nameList{}, c.folder
	c.entering("")
	if c.file != "" {
		c.offer("", Entry{Folder: c.folder, Name: c.file, Matched: true, Named: true})
		return c.runs(), nil
	}
	above, name := path.Split(c.folder)
	c.chooses(Entry{Folder: trimSlash(above), Name: name, IsFolder: true, Named: true})
	if err := store.Walk(ctx, c.folder, c); err != nil {
		return nil, err
	}
	if len(c.glob) > 0 && len(c.folders) == 0 && !c.excludedAny {
		return nil, fmt.Errorf("%s matches nothing: %w", join(c.folder, strings.Join(c.glob, "/")), fs.ErrNotExist)
	}
	return c.runs(), nil
}

func (c *collector) Enter(folder string) bool {
	above, name := path.Split(folder)
	if !c.chooses(Entry{Folder: join(c.folder, trimSlash(above)), Name: name, IsFolder: true}) || IsClutter(name) {
		return false
	}
	if len(c.glob) > 0 && c.glob.match(strings.Split(folder, "/")) == noMatch || c.excludes(folder, "") {
		return false
	}
	if len(c.glob) == 0 {
		c.list(folder)
	}
	c.entering(folder)
	return true
}

func (c *collector) File(folder, name string) {
	m := matchInside
	if len(c.glob) > 0 {
		m = c.glob.match(strings.Split(join(folder, name), "/"))
	}
	if m < matchInside || IsClutter(name) {
		return
	}
	if folder != c.lastFolder {
		c.lastFolder, c.lastLocation = folder, join(c.folder, folder)
	}
	c.offer(folder, Entry{Folder: c.lastLocation, Name: name, Matched: m == matchExact})
}

func (c *collector) offer(folder string, e Entry) {
	if !c.excludes(folder, e.Name) && (c.options.Keep == nil || c.options.Keep(e.Name, e.Matched)) && c.chooses(e) {
		c.list(folder).add(e.Name)
	}
}

func (c *collector) chooses(e Entry) bool { return c.options.Choose == nil || c.options.Choose(e) }

func (c *collector) excludes(folder, name string) bool {
	excluded := len(c.options.Exclude) > 0 && c.excluded.covers(join(c.below, join(folder, name)))
	c.excludedAny = c.excludedAny || excluded
	return excluded
}

func (c *collector) list(folder string) *nameList {
	if c.folders[folder] == nil {
		c.folders[folder] = &nameList{}
	}
	return c.folders[folder]
}

// runs empties c. The order is that of torchvision's ImageFolder: by top folder, then by the whole
// folder's path, then by name, all as bytes.
func (c *collector) runs() []run {
	folders := slices.SortedFunc(maps.Keys(c.folders), func(a, b string) int {
		topA, _, _ := strings.Cut(a, "/")
		topB, _, _ := strings.Cut(b, "/")
		return cmp.Or(cmp.Compare(topA, topB), cmp.Compare(a, b))
	})
	runs := make([]run, len(folders))
	for i, folder := range folders {
		runs[i] = c.folders[folder].sorted(folder)
		delete(c.folders, folder)
	}
	return runs
}

// nameList holds names in pages, since one growing slice would leave several times its size as garbage.
type nameList struct {
	pages [][]byte
	names []nameRef
	size  int
}

type nameRef struct {
	page          uint32
	start, length uint16
}

func (l *nameList) add(name string) {
	const pageSize = 32 << 10
	if len(l.pages) == 0 || len(l.pages[len(l.pages)-1])+len(name) > pageSize {
		l.pages = append(l.pages, make([]byte, 0, min(l.size, pageSize)))
	}
	last := len(l.pages) - 1
	l.names = append(l.names, nameRef{uint32(last), uint16(len(l.pages[last])), uint16(len(name))})
	l.pages[last] = append(l.pages[last], name...)
	l.size += len(name)
}

func (l *nameList) bytes(r nameRef) []byte { return l.pages[r.page][r.start:][:r.length] }

func (l *nameList) sorted(folder string) run {
	slices.SortFunc(l.names, func(a, b nameRef) int { return bytes.Compare(l.bytes(a), l.bytes(b)) })
	var text strings.Builder
	text.Grow(l.size)
	ends := make([]uint32, len(l.names))
	for i, ref := range l.names {
		text.Write(l.bytes(ref))
		ends[i] = uint32(text.Len())
	}
	return run{folder: folder, names: text.String(), ends: ends}
}
