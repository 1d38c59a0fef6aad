package targets

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	imageField   = "image"
	mostChannels = 4
)

// A tensor with one of these names is an image even if it has no role.
var imageNames = []string{imageField, "img", "pixel_values"}

type size struct{ height, width int }

func isImage(f *record.Field) bool {
	v := &f.Value
	switch {
	case v.Role == record.Image || v.Role == record.Planar:
		return v.Kind != record.Null
	case v.Role != record.NoRole || !slices.Contains(imageNames, f.Name):
		return false
	}
	return v.Kind == record.Bytes || v.Kind == record.List || v.Shape.Rank() >= 2
}

// row returns the part of a batch's list that belongs to one sample. Any other value stands for all rows.
func row(v *record.Value, i int) *record.Value {
	if v.Kind == record.List && i < len(v.Items) {
		return &v.Items[i]
	}
	return v
}

// imageSize takes one image, or a tensor of several.
func imageSize(v *record.Value) (_ size, known bool) {
	rank := v.Shape.Rank()
	switch {
	case v.Kind == record.Bytes:
		return encodedSize(v.Data)
	case rank < 2:
		return size{}, false
	case rank > 2 && v.Role != record.Planar && (v.Role == record.Image || v.Shape.Dim(rank-1) <= mostChannels):
		return size{v.Shape.Dim(rank - 3), v.Shape.Dim(rank - 2)}, true
	}
	return size{v.Shape.Dim(rank - 2), v.Shape.Dim(rank - 1)}, true
}

// encodedSize serves a step that decodes an image by itself, and may resize it at once.
func encodedSize(file []byte) (_ size, known bool) {
	var config image.Config
	var err error
	if bytes.HasPrefix(file, []byte("\x89PNG")) {
		config, err = png.DecodeConfig(bytes.NewReader(file))
	} else {
		config, err = jpeg.DecodeConfig(bytes.NewReader(file))
	}
	return size{config.Height, config.Width}, err == nil
}

// imageSizes lists the sizes of a row's images. With main, the field image stands for them all if it is there.
func imageSizes(s *record.Sample, at int, main bool) []size {
	var sizes []size
	for i := range s.Fields {
		f := &s.Fields[i]
		if !isImage(f) {
			continue
		}
		found, known := imageSize(row(&f.Value, at))
		switch {
		case known && main && f.Name == imageField:
			return []size{found}
		case known:
			sizes = append(sizes, found)
		}
	}
	return sizes
}

// oddMask returns a part of a mask that has the size of none of its images, and the first of those sizes.
func oddMask(s *record.Sample, name string, v *record.Value) (*record.Value, size) {
	for i := range max(len(v.Items), 1) {
		mask := row(v, i)
		sizes := imageSizes(s, i, name == "mask" || name == "masks")
		if mask.Kind != record.Tensor || mask.Shape.Len() == 0 || len(sizes) == 0 {
			continue
		}
		if !slices.ContainsFunc(sizes, func(want size) bool { return covers(mask.Shape, want) }) {
			return mask, sizes[0]
		}
	}
	return nil, size{}
}

// covers also takes a mask that has its channels last.
func covers(mask record.Shape, want size) bool {
	endsAt := func(end int) bool { return end >= 2 && want == size{mask.Dim(end - 2), mask.Dim(end - 1)} }
	return endsAt(mask.Rank()) || endsAt(mask.Rank()-1)
}

// rowCounts gives the number of objects in a field: one count for a sample, and one for each row of a
// batch's list. It is nil where the value does not tell, as a padded batch does not.
func rowCounts(v *record.Value, batched bool) []int {
	switch {
	case v.Kind == record.List && batched:
		var counts []int
		for i := range v.Items {
			counts = append(counts, rowCounts(&v.Items[i], false)...)
		}
		return counts
	case v.Kind == record.List:
		return []int{len(v.Items)}
	case batched || v.Shape.Rank() == 0:
		return nil
	case (v.Role == record.Mask || v.Role == record.Keypoints) && v.Shape.Rank() != 3:
		return nil
	case v.Role == record.Boxes && v.Shape.Rank() == 1: // One box alone, or none.
		return []int{min(v.Shape.Len(), 1)}
	}
	return []int{v.Shape.Dim(0)}
}

// boxCounts lists the rowCounts of each field of boxes.
func boxCounts(s *record.Sample, batched bool) [][]int {
	var all [][]int
	for i := range s.Fields {
		if v := &s.Fields[i].Value; v.Role == record.Boxes {
			if counts := rowCounts(v, batched); counts != nil {
				all = append(all, counts)
			}
		}
	}
	return all
}

// miscounted reports whether there are boxes, and no field of them has these counts.
func miscounted(counts []int, boxes [][]int) bool {
	return counts != nil && len(boxes) > 0 && !slices.ContainsFunc(boxes, func(want []int) bool { return slices.Equal(counts, want) })
}
