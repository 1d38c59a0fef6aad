package advice

import (
	"strings"
	"testing"
)

func TestUnknownOperatorNeverOffersAnotherTransform(t *testing.T) {
	valid := []string{"batch", "image.random_erasing", "image.random_flip", "image.random_resized_crop", "image.to_float"}
	for name, want := range map[string]string{
		"image.random_vertical_flip": "direction vertical",
		"RandomVerticalFlip":         "direction vertical",
		"image.ToTensor":             "image.to_float and then image.channels_first",
		"shard":                      "each rank",
		"image.random_rotation":      "a Python function can add it",
		"image.random_affine":        "a Python function can add it",
		"aug.cutout":                 `none named "aug"`,
		"image.random_resize_crop":   `did you mean "image.random_resized_crop"?`,
		"RandomResizedCrop":          `did you mean "image.random_resized_crop"?`,
		"img.to_float":               `did you mean "image.to_float"?`,
	} {
		if got := UnknownOperator(name, valid).Error(); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want it to hold %q", name, got, want)
		}
	}
}
