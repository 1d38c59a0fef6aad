package targets

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// MovedField is the field in which a step may name, a line for each, the fields that fit its result
// whether or not their values have changed. It is no part of the result.
const MovedField = "__moved__"

// snapshot is what a sample was like before a user's step.
type snapshot struct {
	sizes []size
	// pixels are those of the field image, which is a file if encoded is set.
	pixels  []byte
	encoded bool
	boxes   [][]int
	targets []target
	// contents is set only for a step that moves pixels.
	contents map[string]uint64
}

type target struct {
	name   string
	role   record.Role
	marks  uint16
	shape  record.Shape
	digest uint64
	counts []int
	// plane means that it is a mask with the role, or one without that has or had its image's size.
	plane bool
}

func takeSnapshot(s *record.Sample) snapshot {
	shot := snapshot{sizes: imageSizes(s, 0, true), boxes: boxCounts(s, isBatch(s))}
	if v := s.Get(imageField); v != nil {
		shot.pixels, shot.encoded = row(v, 0).Data, row(v, 0).Kind == record.Bytes
	}
	for i := range s.Fields {
		if t := describe(s, &s.Fields[i]); t.role != record.NoRole {
			shot.targets = append(shot.targets, t)
		}
	}
	return shot
}

func describe(s *record.Sample, f *record.Field) target {
	v := &f.Value
	t := target{name: f.Name, role: roleOf(s, f), marks: v.Marks, shape: row(v, 0).Shape}
	if v.Role != record.NoRole {
		t.counts = rowCounts(v, isBatch(s))
	}
	t.plane = v.Role == record.Mask || v.Marks&WrongSize != 0
	if t.role == record.Mask && v.Role == record.NoRole && t.shape.Rank() >= 2 {
		odd, _ := oddMask(s, f.Name, v)
		t.plane = t.plane || odd == nil
	}
	// A plane is judged by its size alone.
	if Follows(t.role) && !t.plane {
		var h maphash.Hash
		h.SetSeed(digestSeed)
		hashValue(&h, v, t.role != record.Mask)
		t.digest = h.Sum64()
	}
	return t
}

var digestSeed = maphash.MakeSeed()

// hashValue can take coordinates by their values, so that a change of type alone does not count as a move.
func hashValue(h *maphash.Hash, v *record.Value, coordinates bool) {
	for i := range v.Items {
		hashValue(h, &v.Items[i], coordinates)
	}
	switch {
	case coordinates && v.DType == record.Float32:
		hashNumbers(h, record.Elements[float32](*v))
	case coordinates && v.DType == record.Float64:
		hashNumbers(h, record.Elements[float64](*v))
	case coordinates && v.DType == record.Int32:
		hashNumbers(h, record.Elements[int32](*v))
	case coordinates && v.DType == record.Int64:
		hashNumbers(h, record.Elements[int64](*v))
	default:
		_, _ = h.Write(v.Data)
	}
}

func hashNumbers[T float32 | float64 | int32 | int64](h *maphash.Hash, numbers []T) {
	var bits [4]byte
	for _, x := range numbers {
		binary.LittleEndian.PutUint32(bits[:], math.Float32bits(float32(x)))
		_, _ = h.Write(bits[:])
	}
}

// find returns the target that a field was before the step: that of its name, or else one with its content.
func (shot *snapshot) find(now target) *target {
	i := slices.IndexFunc(shot.targets, func(t target) bool { return t.name == now.name })
	if i < 0 {
		i = slices.IndexFunc(shot.targets, func(t target) bool { return t.role == now.role && t.digest == now.digest })
	}
	if i < 0 {
		return nil
	}
	return &shot.targets[i]
}

// resized reports whether no image has a size from before the step.
func (shot *snapshot) resized(s *record.Sample) bool {
	sizes := imageSizes(s, 0, true)
	kept := func(now size) bool {
		// A decoder may turn a photo upright.
		return slices.Contains(shot.sizes, now) || shot.encoded && slices.Contains(shot.sizes, size{now.width, now.height})
	}
	return len(shot.sizes) > 0 && len(sizes) > 0 && !slices.ContainsFunc(sizes, kept)
}

// leftImage reports whether the step is known not to have changed the field image.
func (u UserStep) leftImage(before *snapshot, s *record.Sample) bool {
	if !u.Step.Opaque {
		return !slices.Contains(u.Step.Writes, imageField)
	}
	v := s.Get(imageField)
	if v == nil {
		return true
	}
	pixels := row(v, 0).Data
	overwritten := len(pixels) > 0 && len(before.pixels) > 0 && &pixels[0] == &before.pixels[0]
	return !overwritten && bytes.Equal(pixels, before.pixels)
}

// mark updates the marks of the step's result s.
func (u UserStep) mark(before *snapshot, s *record.Sample) {
	var moved []string
	if v := s.Get(MovedField); v != nil {
		moved = strings.Split(string(v.Data), "\n")
		s.Delete(MovedField)
	}
	u.markUnwritten(before.contents, s, moved)
	// Such a step answers for the targets, so their values need no comparing.
	reported := u.Step.WithTargets && moved != nil
	if u.Step.WithTargets && !u.Step.Opaque && len(u.Step.Writes) > 0 {
		if own := s.Get(u.Step.Writes[0]); own != nil {
			own.Marks &^= LeftBehind
		}
	}
	resized, boxes := before.resized(s), boxCounts(s, isBatch(s))
	markRowsLeft(s, before.boxes, isBatch(s))
	for i := range s.Fields {
		f := &s.Fields[i]
		v, now := &f.Value, describe(s, f)
		if v.Marks&Stays != 0 {
			continue
		}
		was, named := before.find(now), slices.Contains(moved, f.Name)
		plane := now.plane || was != nil && was.plane && now.role == record.Mask
		if plane {
			odd, _ := oddMask(s, f.Name, v)
			changed := resized || was == nil || was.shape != now.shape || before.encoded
			v.Marks = update(v.Marks, WrongSize, odd != nil, changed)
		}
		if now.counts != nil && v.Role != record.Boxes {
			// A stack of masks need not have had one for each box.
			perBox := v.Role == record.BoxValues || was != nil && len(before.boxes) > 0 && was.counts != nil && !miscounted(was.counts, before.boxes)
			changed := was == nil || !slices.Equal(was.counts, now.counts) || !slices.EqualFunc(before.boxes, boxes, slices.Equal)
			v.Marks = update(v.Marks, WrongCount, miscounted(now.counts, boxes), changed && perBox && !semantic(now))
		}
		switch {
		case reported && named:
		case reported && Follows(v.Role):
			v.Marks |= Unfollowed
		case reported:
			v.Marks |= LeftBehind
		case !Follows(now.role) || plane:
		case was == nil:
			v.Marks &^= Unmoved
		default:
			declared := !u.Step.Opaque && !u.Step.WithTargets && slices.Contains(u.Step.Writes, f.Name)
			touched := named || declared || was.digest != now.digest
			v.Marks = v.Marks&^(Unmoved|Ahead) | u.advance(was.marks&(Unmoved|Ahead), touched, resized, before, s, v)
		}
	}
}

// advance returns what becomes of the marks Unmoved and Ahead of a target v.
func (u UserStep) advance(marks uint16, touched, resized bool, before *snapshot, s *record.Sample, v *record.Value) uint16 {
	switch {
	case touched && marks&Unmoved == 0 && !resized && u.leftImage(before, s):
		return Ahead
	case touched:
		return 0
	case !resized || u.KeepsBoxes || v.Size() == 0:
		return marks
	case marks&Ahead != 0:
		return 0
	}
	return Unmoved
}

// semantic tells a map of classes with one plane from the mask of a sample's only box.
func semantic(t target) bool {
	return t.role == record.Mask && t.shape.Rank() == 3 && t.shape.Dim(0) == 1 && !strings.HasSuffix(t.name, "s")
}

// update clears a mark where the fault is gone, and sets it where the step has caused it.
func update(marks, mark uint16, faulty, caused bool) uint16 {
	switch {
	case !faulty:
		return marks &^ mark
	case caused:
		return marks | mark
	}
	return marks
}
