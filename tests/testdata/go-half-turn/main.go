// A plugin that moves an image with its targets, for the tests of roles.
package main

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
	cedar "github.com/cedar-engine/cedar-engine/sdk/go"
)

var plugin = cedar.New(
	cedar.Map("half_turn", halfTurn, cedar.Options{}),
	cedar.Map("blank", blank, cedar.Options{SameShape: true}),
	cedar.Map("reverse_pixels", func(image *cedar.Image, _ *cedar.NoParams, _ *cedar.Rand) error {
		slices.Reverse(image.Pix)
		return nil
	}, cedar.Options{MovesPixels: true}),
	cedar.Warp("rotate", func(w *cedar.Warping, p *struct{ Degrees []float64 }, rng *cedar.Rand) error {
		w.Rotate(rng.Uniform(p.Degrees[0], p.Degrees[1]))
		return nil
	}, cedar.Options{}),
)

// halfTurn replaces each field that it moves with a new tensor, which has no role.
func halfTurn(s *cedar.Sample, _ *cedar.NoParams, _ *cedar.Rand) error {
	shape := s.Get("image").Shape
	height, width := float32(shape.Dim(0)), float32(shape.Dim(1))
	for i := range s.Fields {
		v := &s.Fields[i].Value
		dims := v.Shape.Slice()
		switch v.Role {
		case record.Image:
			pixels := slices.Clone(v.Data)
			slices.Reverse(pixels)
			for pixel := range slices.Chunk(pixels, dims[2]) {
				slices.Reverse(pixel)
			}
			*v = record.NewTensor(pixels, dims...)
		case record.Mask:
			planes := slices.Clone(v.Data)
			for plane := range slices.Chunk(planes, dims[1]*dims[2]) {
				slices.Reverse(plane)
			}
			*v = record.NewTensor(planes, dims...)
		case record.Boxes:
			var boxes []float32
			for b := range slices.Chunk(record.Elements[float32](*v), 4) {
				boxes = append(boxes, width-b[2], height-b[3], width-b[0], height-b[1])
			}
			*v = record.NewTensor(boxes, dims...)
		case record.Keypoints:
			var points []float32
			for p := range slices.Chunk(record.Elements[float32](*v), 3) {
				points = append(points, width-1-p[0], height-1-p[1], p[2])
			}
			*v = record.NewTensor(points, dims...)
		}
	}
	return nil
}

func blank(image *cedar.Image, _ *cedar.NoParams, _ *cedar.Rand) error {
	image.FillRect(0, 0, 2, 2, 0)
	return nil
}

func main() { plugin.Serve() }
