package parquet

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

func (f *footer) classes() map[string][]string {
	text, _ := f.Lookup("huggingface")
	return classesIn(text)
}

// classesIn returns, by field, the names that Hugging Face has stored for labels.
func classesIn(text string) map[string][]string {
	var described struct {
		Info struct{ Features map[string]any }
	}
	_ = json.Unmarshal([]byte(text), &described) // Other writers have none.
	found := map[string][]string{}
	for name, feature := range described.Info.Features {
		findClasses(found, find.FieldName(name), feature)
	}
	return found
}

// findClasses looks into lists and structs, which hold the labels of tokens and of objects.
func findClasses(found map[string][]string, field string, feature any) {
	if list, ok := feature.([]any); ok && len(list) == 1 {
		findClasses(found, field, list[0])
	}
	members, _ := feature.(map[string]any)
	names, _ := members["names"].([]any)
	for _, name := range names {
		if text, ok := name.(string); ok {
			found[field] = append(found[field], text)
		}
	}
	if _, typed := members["_type"].(string); typed {
		if item := members["feature"]; item != nil {
			findClasses(found, field, item)
		}
		return
	}
	for name, member := range members {
		findClasses(found, field+"."+name, member)
	}
}

// labels joins the classes of the files, field by field.
type labels map[string]*labelField

type labelField struct {
	files        []int // that have names, with a list each
	lists        [][]string
	names        []string
	renumberings map[int]classes.Renumbering // by file
}

func (all labels) add(file int, found map[string][]string) {
	for name, list := range found {
		f := all[name]
		if f == nil {
			f = &labelField{}
			all[name] = f
		} else if last := f.lists[len(f.lists)-1]; slices.Equal(last, list) {
			list = last // Thousands of files may have one list.
		}
		f.files, f.lists = append(f.files, file), append(f.lists, list)
	}
}

func (all labels) join(set *shards.Set, columns []string) error {
	moved := map[string]int{} // a file whose labels get other numbers, by field
	for name, f := range all {
		var renumberings []classes.Renumbering
		f.names, renumberings = classes.Join(f.lists...)
		f.renumberings = map[int]classes.Renumbering{}
		for i, file := range f.files {
			f.renumberings[file] = renumberings[i]
		}
		if at := slices.IndexFunc(renumberings, classes.Renumbering.Moves); at >= 0 && column.Chosen(columns, name) {
			moved[name] = f.files[at]
		}
	}
	if len(moved) == 0 {
		return nil
	}
	if set.Streamed() {
		return fmt.Errorf("the files number the classes of column %q in different ways, and %s", slices.Min(slices.Collect(maps.Keys(moved))), shards.NotAtStart)
	}
	return shards.EachMeta(set, func(_ int, file layout) error {
		for _, l := range file.Leaves {
			if other, ok := moved[l.Name]; ok && !l.AllNull && l.Kind == record.Tensor && file.Classes[l.Name] == nil {
				return fmt.Errorf("it does not name the classes of column %q, which other files, such as %s, number in different ways; "+
					"store its classes' names, or pass over it with `exclude`", l.Name, set.Listing().Key(other))
			}
		}
		return nil
	})
}

// differs reports whether some file has other classes than the joined ones.
func (f *labelField) differs() bool {
	return f != nil && slices.ContainsFunc(f.lists, func(list []string) bool { return !slices.Equal(list, f.names) })
}

func (f *labelField) renumber(c *op.Chunk, file int, value record.Value) (record.Value, error) {
	err := f.renumberings[file].Apply(c, &value)
	return value, err
}

// main is the field whose names become the loader's classes, or empty.
func (all labels) main() string {
	switch {
	case all["label"] != nil:
		return "label"
	case all["labels"] != nil:
		return "labels"
	case len(all) == 1:
		return slices.Collect(maps.Keys(all))[0]
	}
	return ""
}
