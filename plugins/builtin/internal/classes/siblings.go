package classes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

const notePrefix = "classes of "

// Folder is one whose subfolders are classes.
type Folder struct {
	Store    storage.Store
	Location string
	// Chosen says that the user listed its classes.
	Chosen bool
}

// FromFolder is a Dataset that may take its classes from a Folder.
type FromFolder interface {
	ClassFolder() (f Folder, ok bool)
}

// note is what a program remembers of a Folder that it has opened.
type note struct {
	Classes []string `json:"classes"`
	// Subfolders is a hash of their names, by which a folder that has changed since is known.
	Subfolders uint64 `json:"subfolders"`
}

// CheckSiblings refuses to give a class of these folders another number than the same program has given
// it in a folder beside them, as happens when val lacks one of train's classes. Otherwise it notes the numbers.
func CheckSiblings(ctx context.Context, notes *op.Notes, names []string, folders ...Folder) error {
	if notes == nil {
		return nil
	}
	earlier := notes.All()
	texts := make([]string, len(folders))
	for i, f := range folders {
		subfolders, err := hashSubfolders(ctx, f.Store, f.Location)
		if err != nil {
			return err
		}
		text, _ := json.Marshal(note{names, subfolders}) // Strings and a number cannot fail.
		texts[i] = string(text)
	}
	others := maps.Clone(earlier)
	for _, f := range folders {
		delete(others, notePrefix+f.Location)
	}
	for i, f := range folders {
		// What was accepted once stays so, since a loader may open its source again in the middle of a run.
		if f.Chosen || earlier[notePrefix+f.Location] == texts[i] {
			continue
		}
		if err := f.compare(ctx, names, others); err != nil {
			return err
		}
	}
	for i, f := range folders {
		notes.Set(notePrefix+f.Location, texts[i])
	}
	return nil
}

func (f Folder) compare(ctx context.Context, names []string, notes map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(notes)) {
		other, ok := strings.CutPrefix(key, notePrefix)
		var then note
		if !ok || !areSiblings(f.Location, other) || json.Unmarshal([]byte(notes[key]), &then) != nil {
			continue
		}
		for here, there := range Onto(names, then.Classes).numbers {
			if there == nowhere || there == int64(here) {
				continue
			}
			if now, err := hashSubfolders(ctx, f.Store, other); err != nil || now != then.Subfolders {
				break
			}
			return fmt.Errorf("the class %q has the label %d in %s, but %d in %s, which this program has opened too; "+
				"give both the same `classes`, such as those of the training loader", names[here], here, f.Location, there, other)
		}
	}
	return nil
}

// areSiblings also holds for data/train/images and data/val/images.
func areSiblings(a, b string) bool {
	partsA, partsB := strings.Split(a, "/"), strings.Split(b, "/")
	if len(partsA) != len(partsB) {
		return false
	}
	for i := range len(partsA) - 1 {
		restA, splitA := CutSplit(partsA[i])
		restB, splitB := CutSplit(partsB[i])
		if partsA[i] != partsB[i] && (!splitA || !splitB || restA != restB) {
			return false
		}
	}
	return true
}

func hashSubfolders(ctx context.Context, store storage.Store, location string) (uint64, error) {
	found := subfolders{}
	err := store.Walk(ctx, location, found)
	return xxhash.Sum64String(strings.Join(slices.Sorted(maps.Keys(found)), "/")), err
}

// subfolders is the storage.Visitor that collects the names of one level.
type subfolders map[string]bool

func (s subfolders) Enter(folder string) bool {
	if !storage.IsClutter(folder) {
		s[folder] = true
	}
	return false
}

func (subfolders) File(_, _ string) {}
