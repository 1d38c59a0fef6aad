package coco

import (
	"fmt"
	"maps"
	"slices"
)

// labels turns category ids into labels. Integers stand for themselves. If any id is text, all are
// numbered from 1, as COCO's are, and in sorted order, so that files that list them differently agree.
type labels struct {
	numbers map[id]int64 // nil if all ids are integers
	// classes has each name at its label, and torchvision's filler where there is none.
	classes []string
}

func newLabels(names map[id]string) labels {
	const largestNamed = 1 << 16
	var l labels
	ids := slices.SortedFunc(maps.Keys(names), id.compare)
	if slices.ContainsFunc(ids, id.isText) {
		l.numbers = map[id]int64{}
	}
	for i, category := range ids {
		label := category.n
		if l.numbers != nil {
			label = int64(i + 1)
			l.numbers[category] = label
		}
		if label >= 0 && label <= largestNamed {
			l.classes = append(append(l.classes, slices.Repeat([]string{"N/A"}, int(label)-len(l.classes))...), names[category])
		}
	}
	return l
}

func (l labels) check(o object) error {
	if l.numbers[o.Category] == 0 && (l.numbers != nil || o.Category.isText()) {
		return fmt.Errorf("annotation %v has the category_id %q, which is not in `categories`", o.ID, o.Category)
	}
	return nil
}

func (l labels) of(o object) int64 {
	if l.numbers != nil {
		return l.numbers[o.Category]
	}
	return o.Category.n
}
