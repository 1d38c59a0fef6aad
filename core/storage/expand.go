package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// Options adjust Expand.
type Options struct {
	// Dir is where relative paths start.
	Dir string
	// Keep, if set, chooses files by base name. Named says that a path or a glob matched the file
	// itself, and not just a folder above it.
	Keep func(name string, named bool) bool
	// Choose, if set, must accept a file too, and sees none that is excluded or clutter. It sees every
	// folder that the walk meets, though one may then be left out all the same, and may see it twice.
	Choose func(Entry) bool
	// Exclude lists globs of files and folders to leave out. One with no slash matches a name at any depth.
	// Any other starts at the Listing's Root, or is written as a path is.
	Exclude []string
	// Remote serves URLs. If it is nil they are refused.
	Remote Store
}

// Entry is a file or a folder that Expand has met.
type Entry struct {
	// Folder is the absolute path or the URL of the folder that holds it.
	Folder, Name string
	IsFolder     bool
	// Matched says that a path or a glob matched a file itself, and not just a folder above it.
	Matched bool
	// Named says that a path names it with no wildcard. A folder that is named is always entered.
	Named bool
}

// Location is the entry's absolute path or URL.
func (e Entry) Location() string { return join(e.Folder, e.Name) }

// Expand lists the files that paths stand for. A path is a file, a folder with all below it, a glob
// (*, ?, [a-z], **) or has braces ({a,b}, {000..127}); one that exists as written is taken as written.
// Paths keep their order, each one's files are sorted, and a file is listed once. Folders and globs
// leave out what IsClutter names. The Listing may be empty, but a missing path is an error.
func Expand(ctx context.Context, paths []string, opts Options) (*Listing, error) {
	if len(paths) == 0 || slices.Contains(paths, "") {
		return nil, errors.New("the path is empty")
	}
	l := &Listing{store: local{}, folders: map[string]Info{}, settled: true}
	if IsURL(strings.TrimPrefix(paths[0], "file://")) {
		l.settled = false
		if l.store = opts.Remote; l.store == nil {
			return nil, fmt.Errorf("%s: a URL cannot be used here", paths[0])
		}
	}
	paths, err := conceal(opts.Remote, paths)
	if err != nil {
		return nil, err
	}
	terms, err := findTerms(ctx, l.store, opts.Dir, paths)
	if err != nil {
		return nil, err
	}
	if l.root, err = commonFolder(terms); err != nil {
		return nil, err
	}
	if l.excluded, err = newExclusion(opts.Exclude, opts.Dir, l.root); err != nil {
		return nil, err
	}
	seen := map[uint64]bool{}
	for _, t := range terms {
		c := &collector{term: t, below: strings.TrimPrefix(t.folder[len(l.root):], "/"), options: opts, excluded: l.excluded}
		c.entering = func(folder string) { l.noteFolder(ctx, join(t.folder, folder)) }
		runs, err := c.collect(ctx, l.store)
		if err != nil {
			return nil, err
		}
		for _, r := range runs {
			r.folder = join(c.below, r.folder)
			if len(terms) > 1 {
				r = r.without(seen)
			}
			r.first = l.len
			l.runs, l.len = append(l.runs, r), l.len+len(r.ends)
		}
	}
	return l, nil
}

// term is one path after its braces are expanded: a file in a folder, a glob below it, or all of it.
type term struct {
	folder string
	file   string
	glob   glob
}

func findTerms(ctx context.Context, store Store, dir string, paths []string) ([]term, error) {
	const statsAtOnce = 32
	var names []string
	for _, path := range paths {
		alternatives, err := alternativesOf(ctx, store, dir, path)
		if errors.Is(err, roots.ErrNotGranted) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		names = append(names, alternatives...)
	}
	terms := make([]term, len(names))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(statsAtOnce)
	for i := 0; i < len(names) && groupCtx.Err() == nil; i++ {
		group.Go(func() (err error) {
			if IsURL(names[i]) != IsURL(names[0]) {
				return errScattered(names[0], names[i])
			}
			terms[i], err = findTerm(ctx, store, names[i])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return terms, ctx.Err()
}

func alternativesOf(ctx context.Context, store Store, dir, path string) ([]string, error) {
	names, err := expandBraces(path)
	if err != nil {
		return nil, err
	}
	if literal, err := Resolve(dir, path); err == nil && len(names) > 1 {
		if _, err := store.Stat(ctx, literal); err == nil {
			return []string{literal}, nil
		}
	}
	for i := range names {
		if names[i], err = Resolve(dir, names[i]); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func findTerm(ctx context.Context, store Store, name string) (term, error) {
	info, err := store.Stat(ctx, name)
	switch {
	case err == nil && info.IsFolder:
		return term{folder: trimSlash(name)}, nil
	case err == nil:
		slash := strings.LastIndexByte(name, '/')
		return term{folder: name[:max(slash, 1)], file: name[slash+1:]}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return term{}, err
	}
	// A folder such as "photos [2024]" may stand before the first real wildcard.
	parts := strings.Split(trimSlash(name), "/")
	for i, part := range parts {
		if !hasWildcard(part) {
			continue
		}
		if _, err := store.Stat(ctx, strings.Join(parts[:i+1], "/")); err != nil {
			return term{folder: trimSlash(strings.Join(parts[:i], "/") + "/"), glob: parts[i:]}, nil //nolint:nilerr // So it is a pattern.
		}
	}
	return term{}, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}

func trimSlash(name string) string {
	if name == "/" {
		return name
	}
	return strings.TrimSuffix(name, "/")
}

func commonFolder(terms []term) (string, error) {
	root := terms[0].folder
	for _, t := range terms[1:] {
		for root != t.folder && !strings.HasPrefix(t.folder, strings.TrimSuffix(root, "/")+"/") {
			root = root[:max(strings.LastIndexByte(root, '/'), 1)]
			if strings.HasSuffix(root, ":/") {
				return "", errScattered(terms[0].folder, t.folder)
			}
		}
	}
	return root, nil
}

func errScattered(a, b string) error {
	return fmt.Errorf("%s and %s are in different stores; give each a source of its own, and join them with mix", a, b)
}

// without leaves out the files whose hashes are in seen, and adds the others' to it.
func (r run) without(seen map[uint64]bool) run {
	var kept nameList
	for i := range r.ends {
		if hash := xxhash.Sum64String(join(r.folder, r.name(i))); !seen[hash] {
			seen[hash] = true
			kept.add(r.name(i))
		}
	}
	return kept.sorted(r.folder)
}
