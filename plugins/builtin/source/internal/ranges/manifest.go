package ranges

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// manifests settles which files are read. The outermost manifest above a file decides. It only chooses
// among the files of the listing, so it cannot lead to one that the document does not name.
type manifests struct {
	listing *storage.Listing
	reader  op.FormatReader
	// byFolder has the manifests, and byName the data files by what they would be called once unpacked.
	byFolder map[string]int
	byName   map[string][]int
}

func arrange(ctx context.Context, listing *storage.Listing, spec op.Spec, reader op.FormatReader, log *slog.Logger) (*storage.Listing, error) {
	if spec.Manifest == "" {
		return listing, nil
	}
	m := manifests{listing, reader, map[string]int{}, map[string][]int{}}
	for i := range listing.Len() {
		if key := listing.Key(i); path.Base(key) == spec.Manifest {
			m.byFolder[path.Dir(key)] = i
		} else {
			name := plainName(key, spec.Extensions)
			m.byName[name] = append(m.byName[name], i)
		}
	}
	var order []int
	for i := range listing.Len() {
		key := listing.Key(i)
		twins := m.byName[plainName(key, spec.Extensions)]
		switch manifest, governed := m.outermost(key); {
		case governed && manifest == i:
			files, err := m.files(ctx, i, spec.Extensions)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", listing.Location(i), err)
			}
			order = append(order, files...)
		case governed:
		case len(twins) > 1:
			return nil, fmt.Errorf("%s seems to hold the same samples as %s; pass over one with `exclude`", listing.Location(twins[1]), listing.Key(twins[0]))
		default:
			order = append(order, i)
		}
	}
	var unlisted []string
	for name := range m.byName {
		if _, governed := m.outermost(name); governed {
			unlisted = append(unlisted, name)
		}
	}
	if len(unlisted) > 0 && log != nil {
		log.Warn(fmt.Sprintf("files that %s does not list are no part of the data, and are not read", spec.Manifest),
			"folder", listing.Root(), "files", len(unlisted), "first", slices.Min(unlisted))
	}
	return listing.Select(order), nil
}

func (m manifests) outermost(key string) (manifest int, found bool) {
	for folder := key; folder != path.Dir(folder); {
		folder = path.Dir(folder)
		if i, ok := m.byFolder[folder]; ok {
			manifest, found = i, true
		}
	}
	return manifest, found
}

// files takes the files of a manifest out of byName. Of twins it takes the first, which is the one that is not compressed.
func (m manifests) files(ctx context.Context, manifest int, extensions []string) (files []int, err error) {
	key := m.listing.Key(manifest)
	content, err := find.ReadWhole(ctx, &op.Chunk{}, m.listing.Store(), m.listing.Location(manifest))
	if err != nil {
		return nil, err
	}
	names, err := m.reader.Files(ctx, key, content)
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for _, written := range names {
		name := plainName(path.Join(path.Dir(key), written), extensions)
		switch twins := m.byName[name]; {
		case taken[name]:
			return nil, fmt.Errorf("it lists %.200q twice", written)
		case len(twins) > 0:
			files, taken[name] = append(files, twins[0]), true
			delete(m.byName, name)
		case !slices.ContainsFunc(find.PackedNames(name), m.listing.Excludes):
			return nil, fmt.Errorf("it lists %.200q, which is not among the files that `path` names; "+
				"name their folder, restore the file, or pass over it with `exclude`", written)
		}
	}
	return files, nil
}
