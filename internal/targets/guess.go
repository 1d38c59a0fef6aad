package targets

import (
	"bytes"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// The endings of fields' names, in lower case.
var (
	boxEndings      = []string{"box", "boxes", "boxs"}
	keypointEndings = []string{"keypoint", "keypoints", "key_points", "kpts", "kps", "landmark", "landmarks", "joints", "polygon", "polygons"}
	maskEndings     = []string{"mask", "masks", "seg", "segm", "segs", "segmap", "seg_map", "segmentation", "segmentations", "segmentation_map"}
	// A field with one of these is a mask only if it holds a picture.
	pictureEndings = []string{"annotation", "label", "label_map"}
	sideEndings    = []string{"xmin", "ymin", "xmax", "ymax", "x_min", "y_min", "x_max", "y_max"}
	// These follow a name without changing what it means.
	formEndings = []string{
		"png", "jpg", "jpeg", "tif", "tiff", "npy", "npz", "json", "txt", "bytes", "counts", "list", "gt", "2d",
		"xyxy", "xywh", "cxcywh", "yxyx", "xy", "xyv", "coords", "coordinates", "norm", "normalized", "abs", "rel",
	}
	// These follow it where each coordinate has a column.
	coordinateEndings = []string{"x", "y", "w", "h", "cx", "cy", "left", "top", "right", "bottom", "width", "height"}
	// A mask with one of these in its name covers tokens, not pixels.
	sequenceWords = []string{"attention", "attn", "causal", "token", "text", "loss", "pad", "patch"}
)

// Guess returns the role that a field's name and content suggest, or none. Batched says that the value
// holds a row for each sample.
func Guess(name string, v record.Value, batched bool) record.Role {
	if batched && v.Kind == record.List {
		for _, row := range v.Items {
			if role := Guess(name, row, false); role != record.NoRole {
				return role
			}
		}
		return record.NoRole
	}
	if batched && v.Shape.Rank() > 0 {
		v.Shape = record.Dims(v.Shape.Slice()[1:]...)
	}
	name = strings.ToLower(name)
	base := stem(name, formEndings)
	switch whole := stem(base, coordinateEndings); {
	case endsIn(base, boxEndings) && holdsCoordinates(v):
		return record.Boxes
	case endsIn(base, keypointEndings) && holdsCoordinates(v):
		return record.Keypoints
	case endsIn(base, maskEndings) && holdsMask(base, v), endsIn(base, pictureEndings) && holdsPicture(v):
		return record.Mask
	case v.Kind != record.Tensor || v.Shape.Len() == 0:
	case endsIn(base, sideEndings), whole != base && endsIn(whole, boxEndings):
		return record.Boxes
	case whole != base && endsIn(whole, keypointEndings):
		return record.Keypoints
	case strings.Contains(name, "box") && hasRows(v, 4):
		return record.Boxes
	case (strings.Contains(name, "keypoint") || strings.Contains(name, "landmark")) && (hasRows(v, 2) || hasRows(v, 3)):
		return record.Keypoints
	}
	return record.NoRole
}

// NamesTarget reports whether some content would make Guess take a field of this name for a target.
func NamesTarget(name string) bool {
	return Guess(name, record.Value{Kind: record.Tensor, Shape: record.Dims(2, 5)}, false) != record.NoRole
}

// stem removes trailing numbers, separators, and the given words where a separator precedes them.
func stem(name string, words []string) string {
	const filler = "0123456789_-./ "
	for {
		name = strings.TrimRight(name, filler)
		at := strings.LastIndexAny(name, "_-./ ")
		if at < 0 || !slices.Contains(words, name[at+1:]) {
			return strings.TrimSuffix(name, "2d")
		}
		name = name[:at]
	}
}

func endsIn(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func hasRows(v record.Value, width int) bool {
	rank := v.Shape.Rank()
	return rank >= 2 && v.Shape.Dim(rank-1) == width
}

// holdsCoordinates tells several numbers, in any form, from a count, an id or a name.
func holdsCoordinates(v record.Value) bool {
	switch v.Kind {
	case record.Tensor:
		return v.DType != record.Bool && v.Shape.Len() >= 2
	case record.List:
		return slices.ContainsFunc(v.Items, func(item record.Value) bool { return item.Kind == record.Tensor || holdsCoordinates(item) })
	case record.String, record.Bytes:
		text := bytes.TrimSpace(v.Data)
		numbers := len(bytes.Trim(text, "0123456789.,;- \t\r\n")) == 0 && bytes.ContainsAny(text, ",; \t")
		nested := len(text) > 0 && strings.IndexByte("[({", text[0]) >= 0 && bytes.ContainsAny(text, "0123456789")
		return numbers || nested || bytes.HasPrefix(text, []byte("\x93NUMPY"))
	}
	return false
}

func holdsMask(name string, v record.Value) bool {
	rank := v.Shape.Rank()
	switch {
	case slices.ContainsFunc(sequenceWords, func(word string) bool { return strings.Contains(name, word) }):
		return false
	case v.Kind == record.Bytes:
		return len(v.Data) > 0
	case v.Kind == record.List:
		return slices.ContainsFunc(v.Items, func(item record.Value) bool { return holdsMask(name, item) || holdsCoordinates(item) })
	case v.Kind != record.Tensor || strings.Contains(name, "segmentation"): // Polygons or run lengths.
		return holdsCoordinates(v) || rank >= 2
	}
	return rank >= 2 && v.Shape.Len() > max(v.Shape.Dim(rank-2), v.Shape.Dim(rank-1))
}

func holdsPicture(v record.Value) bool {
	return v.Role == record.Image || v.Role == record.Planar || v.Kind == record.Bytes && bytes.HasPrefix(v.Data, []byte("\x89PNG"))
}
