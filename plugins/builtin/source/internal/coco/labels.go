package coco

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
)

// largestID is the largest category id that is its own label. The list of classes is that long.
const largestID = 1 << 20

// labels turns category ids into labels, in two steps.
//
// First each id gets a number. Integers stand for themselves. If any id is text or too large, all are
// numbered from 1, as COCO's are, and in sorted order, so that files that list them differently agree.
// Then the files' numbers are joined by the categories' names.
type labels struct {
	numbers map[id]int64 // nil if the ids stand for themselves
	joins   []classes.Renumbering
	// classes has each name at its label.
	classes []string
}

// newLabels takes the categories of each file.
func newLabels(files [][]category) labels {
	l := labels{numbers: numberIDs(files)}
	lists := make([][]string, len(files))
	for i, categories := range files {
		if i > 0 && slices.Equal(categories, files[i-1]) {
			lists[i] = lists[i-1]
		} else {
			lists[i] = l.names(categories)
		}
	}
	l.classes, l.joins = classes.Join(lists...)
	if !slices.ContainsFunc(l.joins, classes.Renumbering.Moves) {
		clear(l.joins) // The files agree, so each may use the categories that another lists.
	}
	return l
}

func numberIDs(files [][]category) map[id]int64 {
	numbers, needed := map[id]int64{}, false
	for _, categories := range files {
		for _, c := range categories {
			numbers[c.ID], needed = 0, needed || c.ID.isText() || c.ID.n > largestID
		}
	}
	if !needed {
		return nil
	}
	for i, category := range slices.SortedFunc(maps.Keys(numbers), id.compare) {
		numbers[category] = int64(i + 1)
	}
	return numbers
}

func (l labels) number(category id) (number int64, ok bool) {
	if l.numbers == nil {
		return category.n, !category.isText()
	}
	number, ok = l.numbers[category]
	return number, ok
}

// names lists one file's names by number. A negative id, which means no class, has no place in it.
func (l labels) names(categories []category) (names []string) {
	for _, c := range categories {
		number, _ := l.number(c.ID)
		for int64(len(names)) <= number {
			names = append(names, classes.Gap)
		}
		if number >= 0 {
			names[number] = cmp.Or(c.Name, c.ID.String())
		}
	}
	return names
}

func (l labels) of(file int, o object) (int64, error) {
	number, ok := l.number(o.Category)
	if !ok {
		return 0, fmt.Errorf("annotation %v has the category_id %q, which is not in `categories`", o.ID, o.Category)
	}
	label, err := l.joins[file].Of(number)
	if err != nil {
		return 0, fmt.Errorf("annotation %v: %w", o.ID, err)
	}
	return label, nil
}
