package targets

import (
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// A field whose name has one of these, or that is a member of the same list of objects as the boxes,
// describes each box if it has as many rows.
var perBoxWords = []string{"label", "categor", "class", "area", "crowd", "score", "difficult"}

// DropBoxes records that a sample which had that many boxes has lost some.
func DropBoxes(s *record.Sample, had int) { markRowsLeft(s, [][]int{{had}}, false) }

// markRowsLeft marks the fields with no role that still have a row for each of the boxes that there were.
func markRowsLeft(s *record.Sample, had [][]int, batched bool) {
	boxes := boxCounts(s, batched)
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.Value.Role != record.NoRole || f.Value.Marks&Stays != 0 || len(had) == 0 {
			continue
		}
		counts := rowCounts(&f.Value, batched)
		if miscounted(counts, boxes) && !miscounted(counts, had) && describesBoxes(s, f.Name) {
			f.Value.Marks |= WrongCount
		}
	}
}

func describesBoxes(s *record.Sample, name string) bool {
	if slices.ContainsFunc(perBoxWords, func(word string) bool { return strings.Contains(strings.ToLower(name), word) }) {
		return true
	}
	parent := name[:strings.LastIndexByte(name, '.')+1]
	return parent != "" && slices.ContainsFunc(s.Fields, func(f record.Field) bool {
		return f.Value.Role == record.Boxes && strings.HasPrefix(f.Name, parent)
	})
}
