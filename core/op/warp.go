package op

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// WarpPorts returns the first field that a warp operator reads, and the one that it writes. In place of the image it
// gets the width and the height. It gives a 3 x 3 matrix, row by row, and then the result's width and height.
func WarpPorts() (size, result Port) {
	return Port{Field: "image", Type: record.TensorType(record.Int64, record.NoRole, 2)},
		Port{Field: "image", Type: record.TensorType(record.Float64, record.NoRole, 11)}
}

// samplingParams are the parameters that the engine adds to every warp operator, and uses itself.
var samplingParams = []Param{
	{Name: "interpolation", Type: String, Default: "bilinear", Choices: []string{"nearest", "bilinear"}, Doc: "How the moved image is sampled."},
	{Name: "fill", Type: Floats, Default: 0.0, Doc: "The value outside the image, or one value per channel. A mask gets 0."},
}

func isSamplingParam(name string) bool {
	return slices.ContainsFunc(samplingParams, func(p Param) bool { return p.Name == name })
}

// InPipeline returns the Spec that a pipeline's steps see. For a warp it is that of a map of the image.
func (s Spec) InPipeline() Spec {
	if !s.Warp {
		return s
	}
	image := []Port{{Field: "image", Type: record.Type{Kind: record.Tensor}}}
	s.Reads, s.Writes = slices.Concat(image, s.Reads[1:]), image
	s.Params = slices.Concat(s.Params, samplingParams)
	s.Doc = strings.TrimSpace(s.Doc + "\n\nIt is a warp, so masks, boxes and keypoints move with the image.")
	s.Warp, s.Structs, s.MovesPixels = false, false, false
	return s
}

// OwnParams leaves out of a step's parameters those that InPipeline has added.
func (s Spec) OwnParams(p Params) Params {
	if s.Warp {
		p = maps.Clone(p)
		maps.DeleteFunc(p, func(name string, _ any) bool { return isSamplingParam(name) })
	}
	return p
}

func (s Spec) checkWarp() error {
	size, result := WarpPorts()
	is := func(port, want Port) bool { return port.Field == want.Field && port.Equal(want.Type) && !port.SameType }
	switch {
	case s.Kind != Map || s.Opaque || s.WithTargets || s.Pointwise || s.Crops:
		return errors.New("a warp is a plain map, which takes no whole sample and is neither pointwise nor crops")
	case len(s.Reads) == 0 || !is(s.Reads[0], size):
		return fmt.Errorf("a warp takes the image's size first, as the field image of the type %s", size.Type)
	case len(s.Writes) != 1 || !is(s.Writes[0], result):
		return fmt.Errorf("a warp changes no field, and gives only its result, as the field image of the type %s", result.Type)
	case slices.ContainsFunc(s.Reads, func(port Port) bool { return port.MayNest() }):
		return errors.New("a warp can read tensors, strings and bytes, but no lists or structs")
	}
	for _, p := range s.Params {
		if isSamplingParam(p.Name) {
			return fmt.Errorf("the engine gives every warp the parameter %s, so leave yours out or rename it", p.Name)
		}
	}
	return nil
}
