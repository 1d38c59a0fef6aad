package targets

import (
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// A field whose name has one of these, or that is a member of the same list of objects as the boxes,
// describes each box if it has as many rows.
var perBoxWords = []string{"label", "categor", "class", "area", "crowd", "score", "difficult"}

// A field whose name ends in one of these describes the whole image, though it may happen to have as many
// numbers as there are boxes. Detection datasets keep such fields beside the boxes, but not in a list of objects.
var perImageEndings = []string{"size", "shape", "mean", "std", "image_id"}

// DropBoxes records that a sample which had that many boxes has lost some.
func DropBoxes(s *record.Sample, had int) { markRowsLeft(s, [][]int{{had}}, false) }

// markRowsLeft marks the fields with no role that still have a row for each of the boxes that there were.
func markRowsLeft(s *record.Sample, had [][]int, batched bool) {
	boxes := boxCounts(s, batched)
	if len(had) == 0 || slices.EqualFunc(had, boxes, slices.Equal) {
		return
	}
	keptRows := func(f *record.Field) bool {
		if f.Value.Role != record.NoRole || f.Value.Marks&Stays != 0 {
			return false
		}
		counts := rowCounts(&f.Value, batched)
		return len(counts) > 0 && miscounted(counts, boxes) && !miscounted(counts, had) && describesBoxes(s, f.Name, counts[0])
	}
	for i := range s.Fields {
		if f := &s.Fields[i]; keptRows(f) {
			f.Value.Marks |= WrongCount
		}
	}
	for _, leaf := range members.Leaves(s, func(string) bool { return true }, record.NewAligned) {
		if keptRows(&leaf) {
			leaf.Value.Marks |= WrongCount
			s.Fields = append(s.Fields, leaf)
		}
	}
}

func describesBoxes(s *record.Sample, name string, rows int) bool {
	lower, end := strings.ToLower(name), strings.LastIndexByte(name, '.')
	besideBoxes := end >= 0 && slices.ContainsFunc(s.Fields, func(f record.Field) bool {
		return f.Value.Role == record.Boxes && strings.HasPrefix(f.Name, name[:end+1])
	})
	if slices.ContainsFunc(perImageEndings, func(ending string) bool { return strings.HasSuffix(lower, ending) }) {
		return besideBoxes && members.ListsObjects(s, name[:end], rows)
	}
	return besideBoxes || slices.ContainsFunc(perBoxWords, func(word string) bool { return strings.Contains(lower, word) })
}
