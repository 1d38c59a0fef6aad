package coco

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// addBoxes gives each object that has no bbox the one around its segmentation.
func (img *image) addBoxes(boxless places, index io.ReaderAt) error {
	for i := range img.Objects {
		o := &img.Objects[i]
		if !boxless.has(*o) {
			continue
		}
		segmentation, err := o.Outline.Read(index)
		if err != nil {
			return find.Fault(err)
		}
		if o.Box, err = boxAround(segmentation); err != nil {
			return fmt.Errorf("annotation %v has no bbox, and %w", o.ID, err)
		}
	}
	return nil
}

// bounds is the smallest rectangle around the points that it was given.
type bounds struct{ left, top, right, bottom float64 }

func (b *bounds) add(x, y float64) {
	*b = bounds{min(b.left, x), min(b.top, y), max(b.right, x), max(b.bottom, y)}
}

// boxAround returns x, y, width and height.
func boxAround(segmentation []byte) ([]number, error) {
	b := bounds{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}
	add := b.addPolygons
	if bytes.HasPrefix(segmentation, []byte("{")) {
		add = b.addRuns
	}
	if err := add(segmentation); err != nil {
		return nil, err
	}
	if b.left > b.right { // A mask with no pixels, for which pycocotools gives zeros too.
		return make([]number, 4), nil
	}
	return []number{number(b.left), number(b.top), number(b.right - b.left), number(b.bottom - b.top)}, nil
}

func (b *bounds) addPolygons(segmentation []byte) error {
	polygons, ok := parsePolygons(segmentation)
	if !ok {
		return errBadSegmentation
	}
	for _, points := range polygons {
		if len(points)%2 != 0 {
			return errors.New("a polygon has an odd count of numbers")
		}
		for i := 0; i < len(points); i += 2 {
			b.add(points[i], points[i+1])
		}
	}
	if b.left > b.right {
		return errors.New("no segmentation to take one from")
	}
	return nil
}

func (b *bounds) addRuns(segmentation []byte) error {
	mask, err := parseRuns(segmentation)
	if err != nil {
		return err
	}
	for from, to := range mask.filled {
		left, right := from/mask.height, (to-1)/mask.height
		top, bottom := from%mask.height, (to-1)%mask.height
		if left != right { // The run leaves one column at the bottom and enters the next at the top.
			top, bottom = 0, mask.height-1
		}
		b.add(float64(left), float64(top))
		b.add(float64(right+1), float64(bottom+1))
	}
	return nil
}
