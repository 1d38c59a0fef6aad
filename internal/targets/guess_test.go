package targets

import (
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func numbers(dims ...int) record.Value {
	return record.NewTensor(make([]float32, record.Dims(dims...).Len()), dims...)
}

func TestGuess(t *testing.T) {
	file := record.NewBytes([]byte("\x89PNG"))
	for _, c := range []struct {
		names string
		value record.Value
		want  record.Role
	}{
		{"bbox BBox boxes objects.bbox gt_bboxes boundingBox bbox_xywh bbox_2d boxes_0 bbox.npy annotations/bndbox", numbers(4), record.Boxes},
		{"bbox_face", numbers(2, 4), record.Boxes},
		{"xmin objects.y_max bbox.x bbox_x1 box_width", numbers(), record.Boxes},
		{"bbox", record.NewString("[1, 2, 3, 4]"), record.Boxes},
		{"box", record.NewString("1 2 3.5 4"), record.Boxes},
		{"keypoints KeyPoints objects.keypoints pose_keypoints_2d kpts face_landmarks joints", numbers(34), record.Keypoints},
		{"polygons", record.NewList([]record.Value{numbers(6), numbers(8)}), record.Keypoints},
		{"mask Masks instance_mask seg segmentation_map", numbers(8, 8), record.Mask},
		{"mask mask.png seg.png annotation label", file, record.Mask},
		{"segmentation objects.segmentation", numbers(6), record.Mask},

		{"box_office num_boxes num_keypoints landmark landmark_id mask has_mask label x1 width", numbers(), record.NoRole},
		{"bbox_labels box_scores bbox_3d attention_mask mask label tokens", numbers(4), record.NoRole},
		{"attention_mask loss_mask label depth", numbers(8, 8), record.NoRole},
		{"mask", numbers(1, 77), record.NoRole},
		{"landmark box mask bbox_mode", record.NewString("Pier 39"), record.NoRole},
		{"bbox mask keypoints", record.Value{}, record.NoRole},
	} {
		for name := range strings.FieldsSeq(c.names) {
			batch := record.NewList([]record.Value{{}, c.value})
			if c.value.Kind == record.Tensor {
				batch = numbers(append([]int{3}, c.value.Shape.Slice()...)...)
			}
			if one, all := Guess(name, c.value, false), Guess(name, batch, true); one != c.want || all != c.want {
				t.Errorf("%s of %s is taken for %s, and in a batch for %s; want %s", name, c.value.Type(), one, all, c.want)
			}
		}
	}
}

// Otherwise a cache or a remote worker would decide whether a pipeline is refused.
func TestMarksOutlastAFrame(t *testing.T) {
	s := record.Sample{Fields: []record.Field{{Name: "image", Value: numbers(2, 2, 3)}, {Name: "bbox", Value: numbers(4)}}}
	Leave(&s, "image", true)
	stored, err := record.Unmarshal(record.Marshal(s))
	if err != nil {
		t.Fatal(err)
	}
	if field, err := Deliver(&stored[0], false); field != "bbox" || err == nil {
		t.Errorf("it names %q, with %v", field, err)
	}
}
