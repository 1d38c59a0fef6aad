// Package classes keeps a label meaning one class where samples from several files or sources meet.
package classes

import (
	"slices"

	"golang.org/x/text/unicode/norm"
)

// Gap stands in a list of names at a number that no class has, as torchvision writes it for COCO.
const Gap = "N/A"

// Join makes one list of several, each of which has a class's name at its number, and returns how to
// renumber the labels of each.
//
// No number changes where the lists agree. Otherwise the first list that has every name gives the
// numbers. Failing that, sorted lists give a sorted one, as one folder with all their classes would,
// and in any other case earlier lists keep their numbers and later names get free ones.
func Join(lists ...[]string) (names []string, renumberings []Renumbering) {
	for _, list := range lists {
		names = extend(names, list)
	}
	renumberings = renumberAll(lists, names)
	if !slices.ContainsFunc(renumberings, Renumbering.Moves) {
		return names, renumberings
	}
	if i := slices.IndexFunc(lists, func(list []string) bool { return len(Onto(names, list).Missing()) == 0 }); i >= 0 {
		names = slices.Clone(lists[i])
	} else if !slices.ContainsFunc(lists, func(list []string) bool { return !slices.IsSorted(list) || slices.Contains(list, Gap) }) {
		slices.Sort(names)
	}
	return names, renumberAll(lists, names)
}

func renumberAll(lists [][]string, names []string) []Renumbering {
	renumberings := make([]Renumbering, len(lists))
	for i, list := range lists {
		if i > 0 && slices.Equal(list, lists[i-1]) {
			renumberings[i] = renumberings[i-1] // Thousands of files may have one list.
		} else {
			renumberings[i] = Onto(list, names)
		}
	}
	return renumberings
}

// extend adds the classes that names lacks. Each keeps its number if that is free and its list has gaps,
// as the numbers are then ids. The others go to the end.
func extend(names, list []string) []string {
	if slices.Equal(names, list) {
		return names
	}
	var last []string
	numbers, ids := Onto(list, names).numbers, slices.Contains(list, Gap)
	for ids && len(names) < len(list) {
		names = append(names, Gap)
	}
	for number, name := range list {
		switch {
		case name == Gap || numbers[number] != nowhere:
		case number < len(names) && names[number] == Gap:
			names[number] = name
		default:
			last = append(last, name)
		}
	}
	return append(names, last...)
}

// canonical makes one name of the two spellings of an accent, which differ between macOS and Linux.
func canonical(name string) string { return norm.NFC.String(name) }
