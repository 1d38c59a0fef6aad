package picture

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
)

// eitherPixels covers the marks that say which of a photo's two pictures a value fits.
const eitherPixels = targets.Upright | targets.Stored

// Orienting is how a step that decodes treats a photo's orientation. Both members are targets.Upright or
// targets.Stored.
type Orienting struct {
	// Result is the picture that the step gives.
	Result uint16
	// Annotated is the one that targets were drawn on, or 0 if the user has not said.
	Annotated uint16
}

// Orient completes a decoding. It turns the image as o asks, and makes the sample's targets fit the result.
func (d *Draft) Orient(orientation int, o Orienting) error {
	own := d.item.Get(d.part.field)
	if d.form.Role == record.Mask {
		own.Marks = maskMarks(own.Marks, orientation, o)
	} else {
		bySource := own.Marks & eitherPixels
		own.Marks &^= eitherPixels
		if orientation != 1 {
			if err := d.fitTargets(orientation, o, bySource); err != nil {
				return err
			}
		}
	}
	if o.Result == targets.Stored {
		return nil
	}
	return d.turnUpright(orientation)
}

// turnUpright turns the image that has just been loaded, and none of its targets.
func (d *Draft) turnUpright(orientation int) error {
	if orientation == 1 {
		return nil
	}
	d.follow = false
	defer func() { d.follow = true }()
	transpose, flipX, flipY := uprightSteps(orientation)
	if transpose {
		if err := d.transpose(); err != nil {
			return err
		}
	}
	return d.Flip(flipX, flipY)
}

// uprightSteps says what turns stored pixels upright: first a transposition, then flips.
func uprightSteps(orientation int) (transpose, flipX, flipY bool) {
	turn := (orientation - 1) % 4
	return orientation >= 5, turn == 1 || turn == 2, turn >= 2
}

// maskMarks returns the marks of a decoded mask. A file with an orientation of its own shows how it lies.
func maskMarks(marks uint16, orientation int, o Orienting) uint16 {
	if orientation != 1 {
		return lieAs(marks, o.Result)
	}
	return lieAs(marks, cmp.Or(marks&eitherPixels, o.Annotated))
}

// lieAs records which picture a value fits, or with 0 that this is not known.
func lieAs(marks, pixels uint16) uint16 {
	marks = marks&^(eitherPixels|targets.Misfit) | pixels
	if marks&targets.Turn != 0 && pixels != imagePixels(marks) {
		marks |= targets.Misfit
	}
	return marks
}

// imagePixels is the picture that the photo beside a value was decoded to.
func imagePixels(marks uint16) uint16 {
	if marks&targets.ImageStored != 0 {
		return targets.Stored
	}
	return targets.Upright
}

// fitTargets marks every other field with the photo's orientation, since any may yet be given a role, and
// turns the targets among them. The draft still has the stored size.
func (d *Draft) fitTargets(orientation int, o Orienting, bySource uint16) error {
	photo := photo{orientation, d.form.Width, d.form.Height}
	shown := uint16(0)
	for _, f := range d.item.Fields {
		if f.Name != d.part.field {
			shown |= photo.shownBy(f)
		}
	}
	if shown == eitherPixels {
		shown = 0
	}
	if shown != 0 && bySource != 0 && o.Annotated != 0 && shown != o.Annotated {
		return errors.New("`annotated` contradicts the size that the annotations state, at which the masks were drawn; correct one of the two")
	}
	turn := targets.TurnOf(orientation)
	if o.Result == targets.Stored {
		turn |= targets.ImageStored
	}
	for i := range d.item.Fields {
		f := &d.item.Fields[i]
		v := &f.Value
		// With a Turn, the field belongs to a photo that was decoded before.
		if f.Name == d.part.field || v.Marks&(targets.Stays|targets.Turn) != 0 {
			continue
		}
		v.Marks = lieAs(v.Marks|turn, cmp.Or(v.Marks&eitherPixels, photo.shownBy(*f), shown, o.Annotated, bySource))
		if err := photo.fit(d.chunk, f.Name, v, d.part.mirrors); err != nil {
			return err
		}
	}
	return nil
}

// photo is an image that has an orientation, with the size of its stored pixels.
type photo struct{ orientation, width, height int }

// shownBy returns the picture that a mask's shape shows it was drawn on, or 0. The mask may still be a file.
func (p photo) shownBy(f record.Field) uint16 {
	v, rank := f.Value, f.Value.Shape.Rank()
	if p.orientation < 5 || p.width == p.height || v.Marks&(targets.Stays|targets.Turn|eitherPixels) != 0 {
		return 0
	}
	if v.Role != record.Mask && (v.Role != record.NoRole || targets.Guess(f.Name, v, false) != record.Mask) {
		return 0
	}
	if v.Kind == record.Tensor && rank >= 2 {
		return p.withSize(v.Shape.Dim(rank-1), v.Shape.Dim(rank-2))
	}
	if header, err := codec.ReadHeader(v.Data); err == nil && header.Orientation == 1 {
		return p.withSize(header.Width, header.Height)
	}
	return 0
}

// withSize returns the one picture that has the given size, or 0.
func (p photo) withSize(width, height int) uint16 {
	switch {
	case p.orientation < 5 || p.width == p.height:
	case width == p.width && height == p.height:
		return targets.Stored
	case width == p.height && height == p.width:
		return targets.Upright
	}
	return 0
}

// fit turns a target that is marked as a misfit, or fails if it is not known how it was drawn.
func (p photo) fit(c *op.Chunk, name string, v *record.Value, mirrors record.Mirrors) error {
	if v.Marks&targets.Misfit == 0 || !targets.Follows(v.Role) || v.Kind != record.Tensor {
		return nil
	}
	drawn, rank := v.Marks&eitherPixels, v.Shape.Rank()
	if drawn == 0 && v.Shape.Len() > 0 {
		return fmt.Errorf("the photo has the EXIF orientation %d, and nothing shows whether field %q was drawn on the upright picture or on the "+
			"stored pixels; say which with image.decode's `annotated: upright` or `annotated: stored`", p.orientation, name)
	}
	v.Marks = lieAs(v.Marks, imagePixels(v.Marks))
	if drawn == 0 {
		return nil
	}
	from, orientation := follower{chunk: c, width: p.width, height: p.height, mirrors: mirrors}, p.orientation
	if drawn == targets.Upright && orientation >= 5 {
		from.width, from.height = p.height, p.width
		orientation = [...]int{5: 5, 6: 8, 7: 7, 8: 6}[orientation] // The others undo themselves.
	}
	if v.Role == record.Mask && rank >= 2 { // It may have another scale than the photo.
		from.width, from.height = v.Shape.Dim(rank-1), v.Shape.Dim(rank-2)
	}
	transpose, flipX, flipY := uprightSteps(orientation)
	if transpose {
		if err := from.move(name, v, transposed(from.width, from.height)); err != nil {
			return err
		}
		from.width, from.height = from.height, from.width
	}
	return from.move(name, v, flipped(from.width, from.height, flipX, flipY))
}

// Adopt makes a field that has just been given its role fit a photo that was decoded before.
func Adopt(c *op.Chunk, it *op.Item, name string, mirrors record.Mirrors) error {
	v := it.Get(name)
	if v.Marks&targets.Misfit == 0 {
		return nil
	}
	p, found := decodedPhoto(it, v.Marks)
	if !found && v.Role != record.Mask {
		return nil // It stays a misfit, which is not delivered.
	}
	if rank := v.Shape.Rank(); found && v.Role == record.Mask && v.Marks&eitherPixels == 0 && rank >= 2 {
		shown := p.withSize(v.Shape.Dim(rank-1), v.Shape.Dim(rank-2))
		for i := range it.Fields {
			if other := &it.Fields[i].Value; other.Marks&targets.Misfit != 0 && other.Marks&eitherPixels == 0 {
				other.Marks = lieAs(other.Marks, shown)
			}
		}
	}
	return p.fit(c, name, v, mirrors)
}

// decodedPhoto describes the photo that a value's marks speak of. It is not found if its size may have changed.
func decodedPhoto(it *op.Item, marks uint16) (p photo, found bool) {
	p.orientation = targets.Orientation(marks)
	for _, f := range it.Fields {
		size, isImage := postponedWindow(f.Value)
		if f.Value.Role == record.Image || f.Value.Role == record.Planar {
			m, err := View(f.Name, f.Value)
			size, isImage = Rect{Width: m.Width, Height: m.Height}, err == nil
		}
		if isImage && f.Value.Marks&targets.Turn == 0 && (!found || f.Name == "image") {
			p.width, p.height, found = size.Width, size.Height, true
		}
	}
	if p.orientation >= 5 && imagePixels(marks) == targets.Upright {
		p.width, p.height = p.height, p.width
	}
	return p, found && marks&targets.LeftBehind == 0
}
