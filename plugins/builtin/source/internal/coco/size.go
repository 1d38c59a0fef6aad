package coco

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
)

// drawnOn compares the image's stated size with its file. It returns the mark that tells image.decode
// which picture the targets were drawn on, should the file have an orientation.
func (img *image) drawnOn(file []byte) (uint16, error) {
	header, err := codec.ReadHeader(file)
	if err != nil || img.Width < 1 || img.Height < 1 {
		return targets.Upright, nil // Whatever decodes a damaged file will say so.
	}
	width, height := header.Width, header.Height
	if header.Orientation >= 5 {
		width, height = height, width
	}
	switch statedWidth, statedHeight := int(img.Width), int(img.Height); {
	case statedWidth == width && statedHeight == height:
		return targets.Upright, nil
	case statedWidth == header.Width && statedHeight == header.Height:
		return targets.Stored, nil
	}
	return targets.Upright, fmt.Errorf("the annotations give the image a width and height of %v x %v, but the file has %d x %d, so they would not fit it; "+
		"use the images that were annotated, or rescale the annotations and correct their size", img.Width, img.Height, width, height)
}
