package targets

import (
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// A field whose name has one of these, or that is a member of the same list of objects as the boxes,
// describes each box if it has as many rows.
var perBoxWords = []string{"label", "categor", "class", "area", "crowd", "score", "difficult"}

// A field whose name ends in one of these describes the whole image, though it may happen to have as many
// numbers as there are boxes. Detection datasets keep such fields beside the boxes.
var perImageEndings = []string{"size", "shape", "mean", "std", "image_id"}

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
	lower := strings.ToLower(name)
	if slices.ContainsFunc(perImageEndings, func(ending string) bool { return strings.HasSuffix(lower, ending) }) {
		return false
	}
	if slices.ContainsFunc(perBoxWords, func(word string) bool { return strings.Contains(lower, word) }) {
		return true
	}
	parent := name[:strings.LastIndexByte(name, '.')+1]
	return parent != "" && slices.ContainsFunc(s.Fields, func(f record.Field) bool {
		return f.Value.Role == record.Boxes && strings.HasPrefix(f.Name, parent)
	})
}
