package preview

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"slices"
	"strings"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/element"
)

// The sheet's measures, in pixels.
const (
	tileSide   = 224
	gap        = 10
	lineHeight = 15
	cellWidth  = tileSide + gap
	cellHeight = tileSide + lineHeight + gap
)

var (
	face   = basicfont.Face7x13
	paper  = image.NewUniform(color.Gray{Y: 0xf4})
	boxInk = image.NewUniform(color.RGBA{0, 0xff, 0x40, 0xff})
)

// tile is one picture of a sample, with the sample's boxes.
type tile struct {
	field   record.Field
	layout  layout
	boxes   []record.Value
	caption string
}

// HasPictures reports whether a sheet would show any picture.
func HasPictures(traces []engine.Trace) bool {
	for _, trace := range traces {
		for _, step := range trace.Steps {
			if len(tiles(step.Samples)) > 0 {
				return true
			}
		}
	}
	return false
}

// WriteSheet writes a PNG with a column for each step and a band for each sample.
func WriteSheet(w io.Writer, traces []engine.Trace) error {
	columns, height := 1, gap
	for _, trace := range traces {
		columns, height = max(columns, len(trace.Steps)), height+bandHeight(trace)
	}
	sheet := image.NewRGBA(image.Rect(0, 0, gap+columns*cellWidth, height))
	draw.Draw(sheet, sheet.Rect, paper, image.Point{}, draw.Src)
	top := gap
	for _, trace := range traces {
		drawBand(sheet, top, trace)
		top += bandHeight(trace)
	}
	return png.Encode(w, sheet)
}

func bandHeight(trace engine.Trace) int {
	rows := 1
	for _, step := range trace.Steps {
		rows = max(rows, len(tiles(step.Samples)))
	}
	return 2*lineHeight + rows*cellHeight
}

func drawBand(sheet *image.RGBA, top int, trace engine.Trace) {
	drawText(sheet, image.Rect(gap, top, sheet.Rect.Dx(), top+lineHeight), printable(trace.Key))
	for column, step := range trace.Steps {
		corner := image.Pt(gap+column*cellWidth, top+2*lineHeight)
		square := image.Rect(0, 0, tileSide, tileSide).Add(corner)
		drawText(sheet, image.Rect(0, -lineHeight, tileSide, 0).Add(corner), step.ID)
		shown := tiles(step.Samples)
		if len(shown) == 0 || step.Err != nil {
			drawText(sheet, square.Add(image.Pt(0, gap)), strings.Join(changes(nil, step), "\n"))
			continue
		}
		for row, t := range shown {
			t.draw(sheet, square.Add(image.Pt(0, row*cellHeight)))
		}
	}
}

func tiles(samples []record.Sample) []tile {
	var all []tile
	for _, sample := range samples {
		var boxes []record.Value
		first := len(all)
		for _, f := range sample.Fields {
			if l, ok := layoutOf(f.Value); ok {
				all = append(all, tile{field: f, layout: l, caption: f.Name + ": " + f.Value.Type().String()})
			} else if frames := strip(f); frames != nil {
				all = append(all, frames...)
			} else if f.Value.Role == record.Boxes && f.Value.Kind == record.Tensor {
				boxes = append(boxes, f.Value)
			}
		}
		slices.SortStableFunc(all[first:], func(a, b tile) int { return strings.Compare(a.field.Name, b.field.Name) })
		for i := first; i < len(all); i++ {
			all[i].boxes = boxes
		}
	}
	return all[:min(len(all), maxSamples)]
}

// strip shows a clip by a few of its frames, from the first to the last. It is nil for any other field.
func strip(f record.Field) (frames []tile) {
	const clipRank, mostFrames = 4, 4
	clip := f.Value
	if clip.Role != record.Image && clip.Role != record.Planar || clip.Shape.Rank() != clipRank || clip.Shape.Len() == 0 {
		return nil
	}
	n := clip.Shape.Dim(0)
	shown, size := min(n, mostFrames), len(clip.Data)/n
	for i := range shown {
		at := i * (n - 1) / max(shown-1, 1)
		f.Value.Shape, f.Value.Data = record.Dims(clip.Shape.Slice()[1:]...), clip.Data[at*size:][:size]
		l, _ := layoutOf(f.Value)
		frames = append(frames, tile{field: f, layout: l, caption: fmt.Sprintf("%s: %s #%d", f.Name, clip.Type(), at)})
	}
	return frames
}

func (t tile) draw(sheet *image.RGBA, square image.Rectangle) {
	source := picture(t.field.Value, t.layout)
	scale := tileSide / float64(max(t.layout.width, t.layout.height))
	scaled := func(x, y float64) image.Point { return image.Pt(int(x*scale+0.5), int(y*scale+0.5)).Add(square.Min) }
	area := image.Rectangle{square.Min, scaled(max(float64(t.layout.width), 1/scale), max(float64(t.layout.height), 1/scale))}
	var scaler draw.Scaler = draw.BiLinear
	if scale >= 1 || t.field.Value.Role == record.Mask {
		scaler = draw.NearestNeighbor
	}
	scaler.Scale(sheet, area, source, source.Rect, draw.Src, nil)
	for _, boxes := range t.boxes {
		at := func(i int) float64 { return element.Float(boxes, i) }
		for i := 0; i+4 <= boxes.Shape.Len(); i += 4 {
			outline(sheet, image.Rectangle{scaled(at(i), at(i+1)), scaled(at(i+2), at(i+3))}.Intersect(area))
		}
	}
	caption := image.Rect(square.Min.X, area.Max.Y, square.Max.X, area.Max.Y+lineHeight)
	drawText(sheet, caption, t.caption)
}

func outline(sheet *image.RGBA, box image.Rectangle) {
	for _, shift := range []image.Point{{box.Dx() - 1, 0}, {1 - box.Dx(), 0}, {0, box.Dy() - 1}, {0, 1 - box.Dy()}} {
		draw.Draw(sheet, box.Intersect(box.Add(shift)), boxInk, image.Point{}, draw.Src)
	}
}

// drawText breaks lines at the area's width, and leaves out those that do not fit.
func drawText(sheet *image.RGBA, area image.Rectangle, text string) {
	pen, bottom := font.Drawer{Dst: sheet, Src: image.Black, Face: face}, area.Min.Y
	for line := range strings.SplitSeq(text, "\n") {
		for part := range slices.Chunk([]rune(line), area.Dx()/face.Advance) {
			if bottom += lineHeight; bottom > area.Max.Y {
				return
			}
			pen.Dot = fixed.P(area.Min.X, bottom-face.Descent-1)
			pen.DrawString(string(part))
		}
	}
}
