package coco

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// canvas is one mask, row-major. COCO counts pixels down the columns.
type canvas struct {
	pixels        []byte
	height, width int
}

// fill sets the pixels from one position in COCO's count up to another.
func (c canvas) fill(from, to int) {
	x, y := from/c.height, from%c.height
	for range to - from {
		c.pixels[y*c.width+x] = 1
		if y++; y == c.height {
			x, y = x+1, 0
		}
	}
}

// draw paints a segmentation: polygons, or run lengths as numbers or packed into a string.
func (c canvas) draw(segmentation []byte) error {
	if bytes.HasPrefix(segmentation, []byte("{")) {
		return c.drawRuns(segmentation)
	}
	polygons, ok := parsePolygons(segmentation)
	if !ok {
		return errBadSegmentation
	}
	if len(polygons) == 0 { // An empty mask would teach that the object is background.
		return errors.New("it has no segmentation to draw a mask from; read this set without `masks`, or pass over such images with `on_error`")
	}
	for _, points := range polygons {
		if err := c.drawPolygon(points); err != nil {
			return err
		}
	}
	return nil
}

// parsePolygons also takes numbers in quotes, and one polygon that is not in a list.
func parsePolygons(segmentation []byte) (polygons [][]float64, ok bool) {
	if bytes.Contains(segmentation, []byte("null")) { // Within a list it would pass as 0.
		return nil, string(segmentation) == "null"
	}
	if len(segmentation) == 0 || json.Unmarshal(segmentation, &polygons) == nil {
		return polygons, true
	}
	if bytes.Count(segmentation, []byte("[")) == 1 {
		segmentation = slices.Concat([]byte("["), segmentation, []byte("]"))
	}
	polygons = nil
	err := json.Unmarshal(bytes.ReplaceAll(segmentation, []byte(`"`), nil), &polygons)
	return polygons, err == nil
}

var (
	errBadSegmentation = errors.New("its segmentation is neither a list of polygons nor run lengths")
	errBadRuns         = errors.New("its run lengths are damaged, or do not add up to the image's size")
)

func (c canvas) drawRuns(segmentation []byte) error {
	mask, err := parseRuns(segmentation)
	if err != nil {
		return err
	}
	if mask.height != c.height || mask.width != c.width {
		return fmt.Errorf("its mask is %d x %d, but the image is listed as %d x %d", mask.height, mask.width, c.height, c.width)
	}
	for from, to := range mask.filled {
		c.fill(from, to)
	}
	return nil
}

// runLengths is a mask as the lengths of its empty and filled runs, in turn. They add up to its size.
type runLengths struct {
	height, width int
	runs          []int
}

func parseRuns(segmentation []byte) (runLengths, error) {
	var rle struct {
		Size   [2]int32
		Counts json.RawMessage
	}
	if json.Unmarshal(segmentation, &rle) != nil || min(rle.Size[0], rle.Size[1]) < 1 {
		return runLengths{}, errBadRuns
	}
	mask := runLengths{height: int(rle.Size[0]), width: int(rle.Size[1])}
	var packed string
	if json.Unmarshal(rle.Counts, &packed) == nil {
		mask.runs = unpackRuns(packed)
	} else if json.Unmarshal(rle.Counts, &mask.runs) != nil {
		return mask, errBadRuns
	}
	left := mask.height * mask.width
	for _, run := range mask.runs {
		if run < 0 || run > left {
			return mask, errBadRuns
		}
		left -= run
	}
	if left != 0 {
		return mask, errBadRuns
	}
	return mask, nil
}

// filled yields where each filled run starts and ends.
func (m runLengths) filled(yield func(from, to int) bool) {
	at := 0
	for i, run := range m.runs {
		if i%2 == 1 && run > 0 && !yield(at, at+run) {
			return
		}
		at += run
	}
}

// unpackRuns reads signed numbers of 5 bits a character, where the sixth bit says that more follow.
// From the fourth on, each is the difference from the run two before.
func unpackRuns(packed string) (runs []int) {
	run, shift := 0, 0
	for _, char := range []byte(packed) {
		bits := int(char - '0')
		run |= bits & 0x1f << shift
		if shift += 5; bits&0x20 != 0 {
			continue
		}
		if bits&0x10 != 0 {
			run |= -1 << shift
		}
		if len(runs) > 2 {
			run += runs[len(runs)-2]
		}
		runs, run, shift = append(runs, run), 0, 0
	}
	return runs
}

// finer is how much finer than the pixels the grid is on which edges are walked.
const finer = 5

// drawPolygon gives the pixels that pycocotools does. It walks each edge on the finer grid, notes
// where that crosses the middle of a column, and fills between every other crossing.
func (c canvas) drawPolygon(points []float64) error {
	reach := float64(4 * max(c.height, c.width))
	if len(points)%2 != 0 || slices.ContainsFunc(points, func(p float64) bool { return math.Abs(p) > reach }) {
		return errors.New("a polygon has an odd count of numbers, or lies far outside the image")
	}
	// The conversions to float64 here forbid fused multiply-adds, which would round differently.
	snap := func(i int) int { return int(float64(finer*points[i%len(points)]) + 0.5) }
	var crossings []int
	for i := 0; i < len(points); i += 2 {
		crossings = c.appendCrossings(crossings, snap(i), snap(i+1), snap(i+2), snap(i+3))
	}
	slices.Sort(crossings)
	crossings = append(crossings, len(c.pixels))
	for i := 1; i < len(crossings); i += 2 {
		c.fill(crossings[i-1], crossings[i])
	}
	return nil
}

func (c canvas) appendCrossings(crossings []int, x0, y0, x1, y1 int) []int {
	wide := abs(x1-x0) >= abs(y1-y0)
	if wide && x0 > x1 || !wide && y0 > y1 {
		x0, y0, x1, y1 = x1, y1, x0, y0
	}
	steps := max(abs(x1-x0), abs(y1-y0))
	slope := float64(y1-y0) / float64(steps)
	if !wide {
		slope = float64(x1-x0) / float64(steps)
	}
	at := func(step int) (x, y int) {
		if wide {
			return x0 + step, int(float64(y0) + float64(slope*float64(step)) + 0.5)
		}
		return int(float64(x0) + float64(slope*float64(step)) + 0.5), y0 + step
	}
	lastX, lastY := at(0)
	for step := 1; step <= steps; step++ {
		x, y := at(step)
		if left := min(x, lastX); x != lastX && left >= 0 && left%finer == finer/2 && left/finer < c.width {
			row := (max(min(y, lastY), 0) + finer/2) / finer
			crossings = append(crossings, left/finer*c.height+min(row, c.height))
		}
		lastX, lastY = x, y
	}
	return crossings
}

func abs(n int) int { return max(n, -n) }
