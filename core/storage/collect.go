package storage

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// collector is the Visitor that gathers one folder or glob.
type collector struct {
	glob    glob
	keep    func(name string, named bool) bool
	folders map[string]*nameList
}

func (c *collector) Enter(folder string) bool {
	if IsClutter(path.Base(folder)) || len(c.glob) > 0 && c.glob.match(strings.Split(folder, "/")) == noMatch {
		return false
	}
	if len(c.glob) == 0 {
		c.list(folder)
	}
	return true
}

func (c *collector) File(folder, name string) {
	m := matchInside
	if len(c.glob) > 0 {
		m = c.glob.match(strings.Split(join(folder, name), "/"))
	}
	if m >= matchInside && !IsClutter(name) && c.keep(name, m == matchExact) {
		c.list(folder).add(name)
	}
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
