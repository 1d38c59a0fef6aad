package targets

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// checkUserMarks explains the marks that users' steps have left on a delivered field, if they still hold.
func checkUserMarks(batch *record.Sample, f *record.Field, batched bool) error {
	name, v := f.Name, &f.Value
	if v.Marks&Unfollowed != 0 && Follows(v.Role) {
		return fmt.Errorf("field %q has the role %s, but a transform moved its image and cannot move it too. Of torchvision's, use "+
			"transforms.v2 in place of v1, before batch, and no auto-augment policy; give a function of your own that resizes a step to "+
			"itself. If the field is not needed, drop it with `select`", name, v.Role)
	}
	if v.Marks&Unwritten != 0 {
		return notMoved(name)
	}
	if v.Marks&WrongSize != 0 {
		if mask, image := oddMask(batch, name, v); mask != nil {
			return fmt.Errorf("the mask in field %q is %s, but after your steps its image is %d high and %d wide. Give the mask the same "+
				"size in one of them, or use built-in steps, which move both. %s", name, mask.Type(), image.height, image.width, orStay)
		}
	}
	if v.Marks&Unmoved != 0 {
		cure := "use built-in steps, which move it too"
		if !Follows(v.Role) {
			cure = "`cast` it to its role and use built-in steps"
		}
		return fmt.Errorf("a step of yours changed the image's size, and no step touched field %q. Move the field in one of your steps, or %s. "+
			"If it still fits, as after padding at the right and bottom, give that step keeps_boxes=True (in a document, `keeps_boxes: true`)", name, cure)
	}
	hasBoxes := slices.ContainsFunc(batch.Fields, func(f record.Field) bool { return f.Value.Role == record.Boxes })
	if v.Marks&WrongCount != 0 && v.Role == record.NoRole && hasBoxes {
		if counts := rowCounts(v, batched); counts == nil || miscounted(counts, boxCounts(batch, batched)) {
			return fmt.Errorf("field %q has no role, so it kept the rows of boxes that were removed. To keep it in step with the boxes, "+
				"`cast` it with `role: box_values` before any step that removes some. %s", name, orStay)
		}
	}
	if v.Marks&WrongCount != 0 && v.Role != record.NoRole && hasBoxes {
		rows := ""
		if counts, boxes := rowCounts(v, batched), boxCounts(batch, batched); miscounted(counts, boxes) {
			rows = fmt.Sprintf(": it has %v rows for %v boxes", counts, boxes[0])
		}
		return fmt.Errorf("after your steps, field %q does not have one row for each box%s. Keep the same rows of both, as "+
			"image.sanitize_boxes does, or drop the field with `select`. %s", name, rows, orStay)
	}
	return nil
}
