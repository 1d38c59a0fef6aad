package storage

import (
	"context"
	"crypto/sha256"
	"hash"
	"iter"
	"path"
	"sort"
	"strings"
	"sync"
)

// Listing is files in a fixed order. It takes 4 bytes a file beyond the base names.
type Listing struct {
	store Store
	root  string
	runs  []run
	len   int

	excluded exclusion
	// folders has those that were read, and settled says that a change to any of them would show in its Info.
	folders map[string]Info
	settled bool

	hashOnce sync.Once
	keysHash hash.Cloner
}

// run is consecutive files of one folder.
type run struct {
	folder string // relative to the root
	first  int    // the listing's index of the first file
	names  string
	ends   []uint32 // of each name in names
}

func (r *run) name(i int) string {
	if i == 0 {
		return r.names[:r.ends[0]]
	}
	return r.names[r.ends[i-1]:r.ends[i]]
}

// Len is the number of files.
func (l *Listing) Len() int { return l.len }

// Root is the deepest folder that holds all the paths given to Expand.
func (l *Listing) Root() string { return l.root }

// Store is where the files are.
func (l *Listing) Store() Store { return l.store }

// Key is the path of file i relative to the Root.
func (l *Listing) Key(i int) string {
	r := &l.runs[sort.Search(len(l.runs), func(j int) bool { return l.runs[j].first > i })-1]
	return join(r.folder, r.name(i-r.first))
}

// Location is the absolute path or the URL of file i.
func (l *Listing) Location(i int) string { return join(l.root, l.Key(i)) }

// Excludes reports whether Options.Exclude covers a path relative to the Root, which need not exist.
func (l *Listing) Excludes(key string) bool { return l.excluded.covers(key) }

// Stat describes file i.
func (l *Listing) Stat(ctx context.Context, i int) (Info, error) {
	return l.store.Stat(ctx, l.Location(i))
}

// Open opens file i.
func (l *Listing) Open(ctx context.Context, i int) (File, error) {
	return l.store.Open(ctx, l.Location(i))
}

// Folders yields, in the files' order, each folder relative to the Root and how many consecutive
// files it holds. That may be none.
func (l *Listing) Folders() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, r := range l.runs {
			if !yield(r.folder, len(r.ends)) {
				return
			}
		}
	}
}

// Select returns a Listing of some of the files, in the given order.
func (l *Listing) Select(files []int) *Listing {
	chosen := &Listing{store: l.store, root: l.root, len: len(files), excluded: l.excluded, folders: l.folders}
	for i, file := range files {
		folder, name := path.Split(l.Key(file))
		chosen.runs = append(chosen.runs, run{folder: strings.TrimSuffix(folder, "/"), first: i, names: name, ends: []uint32{uint32(len(name))}})
	}
	return chosen
}

// HashKeys returns a new SHA-256 that has been given each Key, with a NUL after it. Only the first call takes long.
func (l *Listing) HashKeys() hash.Hash {
	l.hashOnce.Do(func() {
		l.keysHash = sha256.New().(hash.Cloner)
		var text []byte
		for _, r := range l.runs {
			text = append(text[:0], r.folder...)
			if r.folder != "" {
				text = append(text, '/')
			}
			prefix := len(text)
			for i := range r.ends {
				text = append(append(text[:prefix], r.name(i)...), 0)
				l.keysHash.Write(text)
			}
		}
	})
	clone, _ := l.keysHash.Clone() // SHA-256 always can.
	return clone
}
