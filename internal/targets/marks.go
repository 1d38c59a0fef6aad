// Package targets keeps masks, boxes and keypoints from being delivered apart from their image.
//
// A step that moves pixels cannot tell whether a field that stays behind is a target, nor whether it will
// reach a batch. So it only marks the value, and Deliver judges the fields that are left at the end.
package targets

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// The bits of record.Value.Marks. Caches and checkpoints store them, so their places are fixed.
const (
	// Stays means that the user answers for the field, and no step marks it.
	Stays uint16 = 1 << iota
	// LeftBehind means that the image has moved and this value has not.
	LeftBehind
	// Known means that the value is a target, whatever it is called here.
	Known
	// Upright and Stored say which pixels of a photo with an orientation the value fits. On an encoded
	// image they say that of the sample's targets.
	Upright
	Stored
	// ImageStored goes with Turn, and means that the decoded image kept its stored pixels.
	ImageStored

	turnShift = iota
	// Turn holds the photo's orientation, less one, on the values that lay beside it when it was decoded.
	Turn uint16 = 7 << turnShift
	// Misfit goes with Turn, and means that the value may not fit the decoded image.
	Misfit uint16 = 1 << 15

	// Astray covers the marks with which no target is delivered.
	Astray = LeftBehind | Misfit | userFaults
)

// The marks that come of users' steps.
const (
	// Unmoved means that a step has changed the image's size, and none has touched this value since.
	Unmoved uint16 = 1 << (9 + iota)
	// Ahead means that a step has touched this value alone, so that the image may yet follow it.
	Ahead
	// WrongSize means that a step has left this mask at another size than its image.
	WrongSize
	// WrongCount means that a step has left this value with another number of rows than there are boxes.
	WrongCount
	// Unfollowed means that a library's transform has moved the image, and cannot move this value.
	Unfollowed
	// Unwritten means that a step with the property moves_pixels has not written this value.
	Unwritten

	userFaults = Unmoved | WrongSize | WrongCount | Unfollowed | Unwritten
)

const orStay = "If it should stay as it is, `cast` it with `role: none`"

// TurnOf is the Turn for an orientation from 1 to 8.
func TurnOf(orientation int) uint16 { return uint16(orientation-1) << turnShift }

// Orientation is the inverse of TurnOf.
func Orientation(marks uint16) int { return int(marks&Turn>>turnShift) + 1 }

// Follows reports whether geometric steps move the fields of a role.
func Follows(role record.Role) bool {
	return role == record.Mask || role == record.Boxes || role == record.Keypoints
}

// Leave records that the pixels of the field image have moved. Followed says that the fields whose
// roles follow an image have moved with them.
func Leave(s *record.Sample, image string, followed bool) {
	for i := range s.Fields {
		v := &s.Fields[i].Value
		moved := s.Fields[i].Name == image || followed && Follows(v.Role)
		if !moved && v.Marks&Stays == 0 {
			v.Marks |= LeftBehind
		}
	}
}

// Deliver removes a batch's marks. It returns the first target that does not fit its image, and why.
func Deliver(batch *record.Sample, batched bool) (field string, err error) {
	for i := range batch.Fields {
		f := &batch.Fields[i]
		if f.Value.Marks&userFaults != 0 {
			if err := checkUserMarks(batch, f, batched); err != nil {
				return f.Name, err
			}
		}
		if f.Value.Marks&(LeftBehind|Misfit) != 0 {
			if err := check(f.Name, f.Value, batched); err != nil {
				return f.Name, err
			}
			if err := checkMembers(batch, f, batched); err != nil {
				return f.Name, err
			}
		}
		f.Value.Marks = 0
	}
	return "", nil
}

func check(name string, v record.Value, batched bool) error {
	role := Guess(name, v, batched)
	switch {
	case Follows(v.Role) && v.Marks&LeftBehind == 0:
		return fmt.Errorf("field %q may not fit its image, which has an EXIF orientation. Give image.decode `annotated: upright` "+
			"or `stored`; if it has `stored`, give the field its role before that step", name)
	case Follows(v.Role):
		return fmt.Errorf("field %q has the role %s, but its image was moved without it. `cast` or decode it before the first "+
			"step that flips, crops or resizes, and use only steps that move it too. %s", name, v.Role, orStay)
	case role == record.NoRole && v.Marks&Known == 0:
		return nil
	}
	cause := "it stayed behind when its image was flipped, cropped or resized"
	if v.Marks&LeftBehind == 0 {
		cause = "it may not fit its image, which has an EXIF orientation"
	}
	cure := "`cast` it with `role: boxes`, `keypoints` or `mask`"
	switch role {
	case record.Mask:
		cure = "`cast` it with `role: mask`, or decode it with `mode: mask`,"
	case record.Boxes:
		cure = "`cast` it with `role: boxes` and its `box_format`, and its labels with `role: box_values`,"
	case record.Keypoints:
		cure = fmt.Sprintf("`cast` it with `role: %s`", role)
	}
	if v.Marks&LeftBehind == 0 {
		cure = "give image.decode `annotated: upright` or `stored`, and " + cure
	}
	return fmt.Errorf("field %q has no role, so %s. To move it with the image, %s before any geometric step. %s", name, cause, cure, orStay)
}
