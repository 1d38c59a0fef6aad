package drawn

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

// largest bounds every argument, and so what one operation can cost.
const largest = 1 << 20

type (
	editor = *retouch.Editor
	// operation takes one of the given numbers of arguments.
	operation struct {
		counts []int
		apply  func(e editor, o Op) error
	}
)

var operations = map[string]operation{
	"crop":        {[]int{4}, onDraft(crop)}, // left, top, width, height
	"resize":      {[]int{2}, resize},        // width, height
	"pad":         {[]int{4}, onDraft(pad)},  // left, top, right, bottom
	"affine":      {[]int{6, 8}, affine},     // as in Image.transform, and then width and height
	"perspective": {[]int{8}, perspective},   // as in Image.transform
	"rotate":      {[]int{1, 2, 4}, rotate},  // degrees, expand, and the centre's x and y
	"flip_x":      {[]int{0}, onDraft(func(d *picture.Draft, _ Op) error { return d.Flip(true, false) })},
	"flip_y":      {[]int{0}, onDraft(func(d *picture.Draft, _ Op) error { return d.Flip(false, true) })},

	"brightness":   withAmount(editor.Brightness, 0, largest),
	"contrast":     withAmount(editor.Contrast, 0, largest),
	"saturation":   withAmount(editor.Saturation, 0, largest),
	"sharpness":    withAmount(editor.Sharpness, 0, largest),
	"hue":          withAmount(editor.Hue, -0.5, 0.5),
	"solarize":     withAmount(editor.Solarize, -largest, largest),
	"posterize":    withAmount(func(e editor, bits float64) error { return e.Posterize(int(bits)) }, 0, 8),
	"invert":       plain(editor.Invert),
	"autocontrast": plain(editor.Autocontrast),
	"equalize":     plain(editor.Equalize),
	"lut":          {[]int{0}, lookUp},
	"solarize_add": {[]int{2}, solarizeAdd}, // the amount, and the threshold

	"gaussian_blur": {[]int{3}, gaussianBlur}, // the kernel's width and height, and sigma
	"box_blur":      withAmount(boxBlur, 0, 1000),
	"erase":         {[]int{4}, erase}, // left, top, width, height

	"grayscale": {[]int{1}, onDraft(grayscale)},    // the number of channels
	"normalize": {[]int{2, 6}, onDraft(normalize)}, // means, and then deviations
	"to_float":  plain(toFloat),
	"to_tensor": plain(toTensor),
}

func (o Op) apply(e editor) error {
	known, ok := operations[o.Name]
	switch {
	case !ok:
		return op.Unknown("operation", o.Name, slices.Sorted(maps.Keys(operations)))
	case !slices.Contains(known.counts, len(o.Args)):
		return fmt.Errorf("it has %d arguments, but takes %v", len(o.Args), known.counts)
	case slices.ContainsFunc(slices.Concat(o.Args, o.Fill), func(x float64) bool { return math.IsNaN(x) || math.Abs(x) > largest }):
		return fmt.Errorf("its arguments must lie between -%d and %[1]d", largest)
	}
	if err := picture.CheckFill("fill", o.Fill, e.Draft.Form()); err != nil {
		return err
	}
	return known.apply(e, o)
}

func onDraft(apply func(d *picture.Draft, o Op) error) func(editor, Op) error {
	return func(e editor, o Op) error {
		e.Flush()
		return apply(e.Draft, o)
	}
}

func plain(apply func(editor) error) operation {
	return operation{[]int{0}, func(e editor, _ Op) error { return apply(e) }}
}

func withAmount(apply func(editor, float64) error, low, high float64) operation {
	return operation{[]int{1}, func(e editor, o Op) error {
		if o.Args[0] < low || o.Args[0] > high {
			return fmt.Errorf("its argument must be from %v to %v, not %v", low, high, o.Args[0])
		}
		return apply(e, o.Args[0])
	}}
}

func (o Op) rect() picture.Rect {
	return picture.Rect{X: int(o.Args[0]), Y: int(o.Args[1]), Width: int(o.Args[2]), Height: int(o.Args[3])}
}

func (o Op) filter() (pixel.Filter, error) {
	filter, ok := picture.Filters[o.Mode]
	if !ok {
		return 0, op.Unknown("mode", o.Mode, slices.Sorted(maps.Keys(picture.Filters)))
	}
	return filter, nil
}

func crop(d *picture.Draft, o Op) error { return d.PadCrop(picture.Padding{}, o.rect()) }

func pad(d *picture.Draft, o Op) error {
	if o.Mode != "" && !slices.Contains(picture.PadModes, o.Mode) {
		return op.Unknown("mode", o.Mode, picture.PadModes)
	}
	return d.Pad(picture.Padding{Left: int(o.Args[0]), Top: int(o.Args[1]), Right: int(o.Args[2]), Bottom: int(o.Args[3]), Mode: o.Mode, Fill: o.Fill})
}

func resize(e editor, o Op) error {
	filter, err := o.filter()
	if err != nil {
		return err
	}
	if e.Pillow && filter == pixel.Bilinear {
		filter = pixel.ExactBilinear
	}
	e.Flush()
	return e.Draft.Resize(int(o.Args[0]), int(o.Args[1]), filter)
}

func affine(e editor, o Op) error {
	a, form := o.Args, e.Draft.Form()
	if len(a) == 8 {
		form.Width, form.Height = int(a[6]), int(a[7])
	}
	return warp(e, o, pixel.Affine(a[0], a[1], a[2], a[3], a[4], a[5]), form.Width, form.Height)
}

func perspective(e editor, o Op) error {
	// Doubling changes no position. It keeps the matrix from counting as affine, which Pillow rounds in another way.
	m, form := pixel.Matrix{8: 2}, e.Draft.Form()
	for i, x := range o.Args {
		m[i] = 2 * x
	}
	return warp(e, o, m, form.Width, form.Height)
}

func rotate(e editor, o Op) error {
	a, form := o.Args, e.Draft.Form()
	center, expand := a[min(2, len(a)):], len(a) > 1 && a[1] != 0
	// These turn a photo upright, and leave a later crop free to decode only its part.
	switch turn := math.Remainder(a[0], 360); {
	case len(center) > 0:
	case math.Abs(turn) == 180:
		e.Flush()
		return e.Draft.Flip(true, true)
	case math.Abs(turn) == 90 && expand:
		e.Flush()
		return e.Draft.QuarterTurn(turn < 0)
	}
	m, width, height := pixel.Rotation(a[0], form.Width, form.Height, center, expand)
	return warp(e, o, m, width, height)
}

func warp(e editor, o Op, m pixel.Matrix, width, height int) error {
	filter, err := o.filter()
	if err != nil {
		return err
	}
	if filter == pixel.Bicubic && !e.Pillow {
		return errors.New("a tensor cannot be warped with bicubic interpolation")
	}
	e.Flush()
	return e.Draft.Warp(pixel.Warp{Matrix: m, Filter: filter, Pillow: e.Pillow, Fill: o.Fill}, width, height)
}

func solarizeAdd(e editor, o Op) error {
	if err := picture.CheckPillow(e.Draft.Form()); err != nil {
		return err
	}
	return e.SolarizeAdd(int(o.Args[0]), int(o.Args[1]))
}

func lookUp(e editor, o Op) error {
	form := e.Draft.Form()
	if form.DType != record.Uint8 || len(o.Values) != 256*form.Channels {
		return fmt.Errorf("it needs uint8, and 256 values for each of %d channels, not %d", form.Channels, len(o.Values))
	}
	e.LookUp(o.Values)
	return nil
}

func boxBlur(e editor, sigma float64) error {
	if err := picture.CheckPillow(e.Draft.Form()); err != nil {
		return err
	}
	return e.BoxBlur(sigma)
}

func gaussianBlur(e editor, o Op) error {
	const widest = 4095
	width, height, sigma := int(o.Args[0]), int(o.Args[1]), o.Args[2]
	if width%2 != 1 || height%2 != 1 || max(width, height) > widest || sigma <= 0 {
		return fmt.Errorf("the kernel's sides must be odd and at most %d, and sigma above 0", widest)
	}
	return e.GaussianBlur(width, height, sigma)
}

func erase(e editor, o Op) error {
	r, form := o.rect(), e.Draft.Form()
	if min(r.X, r.Y, r.Width, r.Height) < 0 || r.X+r.Width > form.Width || r.Y+r.Height > form.Height {
		return fmt.Errorf("the rectangle %v does not lie in an image that is %d wide and %d high", o.Args, form.Width, form.Height)
	}
	if len(o.Values) == 0 {
		return e.Erase(r, o.Fill)
	}
	if size := r.Width * r.Height * form.Size(); len(o.Values) != size {
		return fmt.Errorf("it has %d bytes of values, but the rectangle takes %d", len(o.Values), size)
	}
	planes, pixels := e.Draft.Chunk().Alloc(len(o.Values)), e.Draft.Chunk().Alloc(len(o.Values))
	copy(planes, o.Values) // They need not be aligned.
	pixel.Interleave(pixels, planes, form.Format)
	return e.Paint(r, func(row []byte) { pixels = pixels[copy(row, pixels):] })
}

func grayscale(d *picture.Draft, o Op) error {
	if o.Args[0] != 1 && o.Args[0] != 3 {
		return fmt.Errorf("it gives 1 or 3 channels, not %v", o.Args[0])
	}
	d.Grayscale(int(o.Args[0]))
	return nil
}

func normalize(d *picture.Draft, o Op) error {
	n := len(o.Args) / 2
	if d.Form().DType != record.Float32 {
		return errors.New("the image is uint8; put to_float first")
	}
	norm, err := picture.NewNorm(o.Args[:n], o.Args[n:])
	if err == nil {
		err = picture.CheckFill("mean", o.Args[:n], d.Form())
	}
	if err == nil {
		d.Normalize(norm)
	}
	return err
}

func toFloat(e editor) error {
	e.Flush()
	e.Pillow = false
	e.Draft.ToFloat()
	return nil
}

func toTensor(e editor) error {
	e.Pillow = false
	e.Draft.ChannelsFirst()
	return nil
}
