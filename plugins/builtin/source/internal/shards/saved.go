package shards

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// The files in which Hugging Face's datasets describes a folder.
const (
	savedState  = "state.json"
	savedInfo   = "dataset_info.json"
	savedSplits = "dataset_dict.json"
)

// savedFolders finds the folders that Hugging Face's datasets has written. Their files are not all rows of one table:
// some are other splits, and some are what `map` has cached.
type savedFolders struct {
	// described has the location of each description that the walk met.
	described map[string]bool
	// unasked has the folders that gave files which no path or glob matched.
	unasked map[string]bool
}

func newSavedFolders() *savedFolders {
	return &savedFolders{described: map[string]bool{}, unasked: map[string]bool{}}
}

func (s *savedFolders) note(e storage.Entry) {
	switch {
	case e.Name == savedState || e.Name == savedInfo || e.Name == savedSplits:
		s.described[e.Location()] = true
	case !e.Matched && find.Extension(e.Name) == "arrow":
		s.unasked[e.Folder] = true
	}
}

// description has the members that matter of all three files.
type description struct {
	Files   []struct{ Filename string } `json:"_data_files"`
	Indices []any                       `json:"_indices_data_files"`
	// Splits is a list of names, or a map by name.
	Splits any `json:"splits"`
}

func (d description) splits() (names []string) {
	byName, _ := d.Splits.(map[string]any)
	listed, _ := d.Splits.([]any)
	for _, name := range listed {
		names = append(names, fmt.Sprint(name))
	}
	return append(names, slices.Sorted(maps.Keys(byName))...)
}

func readDescription(ctx context.Context, store storage.Store, location string) (d description, err error) {
	text, err := find.ReadWhole(ctx, &op.Chunk{}, store, location)
	if err != nil {
		return d, err
	}
	if err := json.Unmarshal(text, &d); err != nil {
		return d, fmt.Errorf("%s is damaged, or not Hugging Face's; mend it, or pass over it with `exclude`: %w", location, err)
	}
	return d, nil
}

// arrange leaves each saved folder with the files that its state lists, in that order.
func (s *savedFolders) arrange(ctx context.Context, listing *storage.Listing, log *slog.Logger) (*storage.Listing, error) {
	if len(s.described) == 0 {
		return listing, nil
	}
	for _, location := range slices.Sorted(maps.Keys(s.described)) {
		if folder, ok := strings.CutSuffix(location, "/"+savedSplits); ok {
			d, err := readDescription(ctx, listing.Store(), location)
			if err != nil {
				return nil, err
			}
			return nil, fmt.Errorf("%s is a DatasetDict with the splits %s; open the folder of one, as in %s",
				folder, strings.Join(d.splits(), ", "), folder+"/"+append(d.splits(), "SPLIT")[0])
		}
	}
	var order []int
	first := 0
	for key, count := range listing.Folders() {
		files := make([]int, count)
		for i := range files {
			files[i] = first + i
		}
		first += count
		kept, err := s.arrangeFolder(ctx, listing, key, files, log)
		if err != nil {
			return nil, err
		}
		order = append(order, kept...)
	}
	return listing.Select(order), nil
}

func (s *savedFolders) arrangeFolder(ctx context.Context, listing *storage.Listing, key string, files []int, log *slog.Logger) ([]int, error) {
	folder := strings.TrimSuffix(strings.TrimSuffix(listing.Root(), "/")+"/"+key, "/")
	// Another path may have given the folder's files already.
	if len(files) == 0 {
		return nil, nil
	}
	if !s.described[folder+"/"+savedState] {
		return files, s.refuseCache(ctx, listing, folder, files)
	}
	state, err := readDescription(ctx, listing.Store(), folder+"/"+savedState)
	switch {
	case err != nil:
		return nil, err
	case len(state.Indices) > 0:
		return nil, fmt.Errorf("%s was saved with a selection of its rows by an early release of datasets; load it and save it again", folder)
	case state.Files == nil:
		return files, nil
	}
	unlisted := map[string]int{}
	for _, file := range files {
		unlisted[path.Base(listing.Key(file))] = file
	}
	var kept []int
	for _, listed := range state.Files {
		if file, ok := unlisted[listed.Filename]; ok {
			kept = append(kept, file)
			delete(unlisted, listed.Filename)
		} else if !listing.Excludes(path.Join(key, listed.Filename)) {
			return nil, fmt.Errorf("%s lists %s, which is missing; restore it, or pass over it with `exclude`", folder+"/"+savedState, listed.Filename)
		}
	}
	maps.DeleteFunc(unlisted, func(name string, _ int) bool { return isCached(name) })
	if len(unlisted) > 0 && log != nil {
		log.Warn("files that state.json does not list are no part of a saved dataset, and are not read", "folder", folder, "files", slices.Sorted(maps.Keys(unlisted)))
	}
	return kept, nil
}

func isCached(name string) bool { return strings.HasPrefix(name, "cache-") }

// refuseCache refuses a folder of load_dataset's cache, in which the splits lie side by side with the results of steps.
func (s *savedFolders) refuseCache(ctx context.Context, listing *storage.Listing, folder string, files []int) error {
	if !s.described[folder+"/"+savedInfo] || !s.unasked[folder] {
		return nil
	}
	info, err := readDescription(ctx, listing.Store(), folder+"/"+savedInfo)
	if err != nil {
		return err
	}
	hasCached := slices.ContainsFunc(files, func(file int) bool { return isCached(path.Base(listing.Key(file))) })
	if len(files) > 1 && (hasCached || len(info.splits()) > 1) {
		return fmt.Errorf("%s has no %s to say which of its files are one table, and may hold cached results beside the splits %s; "+
			"choose files with a glob such as *-train*.arrow", folder, savedState, strings.Join(info.splits(), ", "))
	}
	return nil
}
