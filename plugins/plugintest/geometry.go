package plugintest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

var errNoImage = errors.New("no input is an image")

// seedsPerImage gives a random operator a few chances to take each of its branches.
const seedsPerImage = 4

// imageFunc is the step as a function of one image, with the seed and the other fields held fixed.
type imageFunc func(image) (image, error)

// eachImage calls check on every input image, under several seeds if the operator is random.
func (t *trial) eachImage(ctx context.Context, check func(imageFunc, image, *op.Rand) error) error {
	result := errNoImage
	for _, input := range t.inputs {
		name, in, ok := t.imageField(input)
		for round := 0; ok && round < seedsPerImage && (round == 0 || !t.Deterministic); round++ {
			rng := op.NewRand(input.Seed, uint64(round))
			sample := input.Share()
			sample.Seed = rng.Uint64()
			apply := func(im image) (image, error) {
				sample.Set(name, im.Value)
				return t.imageOf(t.one(ctx, sample), name)
			}
			if err := check(apply, in, &rng); err != nil {
				return fmt.Errorf("on %s, %w", input.Key, err)
			}
			result = nil
		}
	}
	return result
}

func (s *step) imageField(input record.Sample) (string, image, bool) {
	for _, f := range input.Fields {
		if im, ok := asImage(f.Value); ok && (s.Opaque || slices.Contains(s.Reads, f.Name)) {
			return f.Name, im, true
		}
	}
	return "", image{}, false
}

func (s *step) imageOf(got outcome, name string) (image, error) {
	if got.err != nil {
		return image{}, fmt.Errorf("other pixels made it fail: %w", got.err)
	}
	if len(s.Writes) > 0 && !slices.Contains(s.Writes, name) {
		name = s.Writes[0]
	}
	if len(got.samples) == 1 {
		if v := got.samples[0].Get(name); v != nil {
			if im, ok := asImage(*v); ok {
				return im, nil
			}
		}
	}
	return image{}, fmt.Errorf("field %q of the result is not one image", name)
}

func (t *trial) checkPointwise(ctx context.Context) error {
	return advise(t.eachImage(ctx, pointwise),
		"The operator is declared pointwise, so the optimizer may crop before it, which would change results.\nRemove `pointwise`")
}

// pointwise moves pixels about and leaves some out. Each must still give what it gave at first.
func pointwise(apply imageFunc, in image, rng *op.Rand) error {
	sameSize := func(im image) (image, error) {
		out, err := apply(im)
		if err == nil && (out.height != im.height || out.width != im.width) {
			err = fmt.Errorf("%s became %s", im.Type(), out.Type())
		}
		return out, err
	}
	want, err := sameSize(in)
	if err != nil {
		return err
	}
	for _, size := range [][2]int{{in.height, in.width}, {(in.height + 1) / 2, (in.width + 2) / 3}, {1, 1}} {
		from := make([]int, size[0]*size[1])
		for i := range from {
			from[i] = rng.Below(in.height * in.width)
		}
		got, err := sameSize(in.gather(size[0], size[1], from))
		if err != nil {
			return err
		}
		for to, i := range from {
			if got.DType != want.DType || got.channels != want.channels || !samePixel(got, to, want, i) {
				return fmt.Errorf("the pixel at row %d, column %d gave another result at row %d, column %d of a %d x %d image",
					i/in.width, i%in.width, to/size[1], to%size[1], size[0], size[1])
			}
		}
	}
	if _, err := apply(in.blank(in.height, in.width)); err != nil {
		return err
	}
	return nil
}

func (t *trial) checkCrops(ctx context.Context) error {
	return advise(t.eachImage(ctx, crops),
		"The operator is declared to only crop, so the optimizer may move it before other steps, which would change results.\nRemove `crops`")
}

// crops looks for one rectangle that explains the results of several images of the same size. Noise
// goes first, because it rules out nearly every position at the first pixel.
func crops(apply imageFunc, in image, rng *op.Rand) error {
	var corners []int
	var first image
	for round, im := range []image{in.noise(in.height, in.width, rng), in.noise(in.height, in.width, rng), in} {
		out, err := apply(im)
		if err != nil {
			return err
		}
		if round == 0 {
			first, corners = out, cornersOf(im, out)
		}
		corners = slices.DeleteFunc(corners, func(corner int) bool { return out.Shape != first.Shape || !isRectangle(im, corner, out) })
		if len(corners) == 0 && round == 0 {
			return errors.New("the result is not a rectangle of the input's pixels")
		} else if len(corners) == 0 {
			return errors.New("the rectangle depends on the pixels' values")
		}
	}
	return nil
}

// cornersOf lists the pixels of in at which a rectangle of out's size can start.
func cornersOf(in, out image) []int {
	var corners []int
	for y := 0; y+out.height <= in.height; y++ {
		for x := 0; x+out.width <= in.width; x++ {
			corners = append(corners, y*in.width+x)
		}
	}
	return corners
}

func isRectangle(in image, corner int, out image) bool {
	if in.DType != out.DType || in.channels != out.channels {
		return false
	}
	for i := range out.height * out.width {
		if !samePixel(in, corner+i/out.width*in.width+i%out.width, out, i) {
			return false
		}
	}
	return true
}

func advise(err error, advice string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\n%s", err, advice)
}
