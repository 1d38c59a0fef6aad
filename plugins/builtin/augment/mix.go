package augment

import (
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

const softLabelsDoc = " The labels become float32 rows of num_classes, mixed in the same shares."

var mixParams = []op.Param{
	{Name: "alpha", Type: op.Float, Default: 1.0, Min: new(1e-6), Max: new(1e6), Doc: "The share that an image keeps is drawn from Beta(alpha, alpha), once for each batch."},
	{Name: "num_classes", Type: op.Int, Min: new(1.0), Max: new(1e7), Doc: "The number of classes. It is needed unless the labels already have a value per class."},
	{Name: "labels", Type: op.String, Default: "label", Doc: "The field that holds the labels."},
	{
		Name: "label_smoothing", Type: op.Float, Default: 0.0, Min: new(0.0), Max: new(1.0),
		Doc: "The share of each label that is spread evenly over all classes, as in PyTorch's cross_entropy.",
	},
}

var mixupSpec = op.Spec{
	Name: "image.mixup", Kind: op.BatchMap, Reads: anyImage, Writes: sameImage, Params: mixParams,
	Doc:    "Blends each image of a batch with the one before it." + softLabelsDoc + " A uint8 blend is rounded.",
	Traits: op.Traits{Cost: 0.1},
}

var cutmixSpec = op.Spec{
	Name: "image.cutmix", Kind: op.BatchMap, Reads: anyImage, Writes: sameImage, Params: mixParams,
	Doc:    "Gives each image of a batch a random rectangle of the one before it." + softLabelsDoc,
	Traits: op.Traits{Cost: 0.03},
}

// mixer is a way to mix images of one form, so that each keeps about the given share. It returns the
// function that mixes another image into dst, and the exact share.
type mixer func(f picture.Form, share float64, rng *op.Rand) (mix func(dst, other []byte), exact float64)

func bindMixup(cfg op.Config) (*op.Step, error)  { return bindMix(mixupSpec, cfg, blend) }
func bindCutmix(cfg op.Config) (*op.Step, error) { return bindMix(cutmixSpec, cfg, paste) }

func bindMix(spec op.Spec, cfg op.Config, how mixer) (*op.Step, error) {
	cfg.Field = picture.Field(cfg)
	step, err := op.NewStep(spec, cfg)
	if err != nil {
		return nil, err
	}
	if err := refuseTargets(spec, cfg.In); err != nil {
		return nil, err
	}
	field, alpha, salt := step.Reads[0], cfg.Params.Float("alpha"), op.Salt(cfg.ID)
	smoothing := cfg.Params.Float("label_smoothing")
	labels := labelField{cfg.Params.String("labels"), cfg.Params.Int("num_classes")}
	if err := labels.declare(step, cfg.In); err != nil {
		return nil, err
	}
	step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
		images, err := picture.Need(it, field)
		if err != nil {
			return err
		}
		form, err := formInBatch(field, *images)
		if err != nil {
			return err
		}
		size := images.Shape.Dim(0)
		soft, err := labels.soften(c, it, size)
		if err != nil {
			return err
		}
		smooth(soft, smoothing)
		rng := op.NewRand(it.Seed, salt)
		mix, share := how(form, symmetricBeta(&rng, alpha), &rng)
		c.Own(images)
		mixWithPrevious(c, images.Data, size, mix)
		mixWithPrevious(c, soft.Data, size, blendOf(record.Float32, share))
		targets.Leave(&it.Sample, field, false)
		it.Set(labels.name, soft)
		return nil
	})
	picture.Chain(step, cfg)
	return step, nil
}

func formInBatch(field string, batch record.Value) (picture.Form, error) {
	if batch.Kind != record.Tensor || batch.Shape.Rank() < 3 || batch.Shape.Dim(0) == 0 {
		return picture.Form{}, fmt.Errorf("field %q is %s, but the step needs a batch of images of one size", field, batch.Type())
	}
	const clipRank = 4
	dims := batch.Shape.Slice()[1:]
	if len(dims) == clipRank && dims[0] > 0 { // The mixers take its frames as they take planes.
		dims = dims[1:]
	}
	batch.Shape = record.Dims(dims...)
	first, err := picture.View(field, batch)
	return first.Form, err
}

// mixWithPrevious mixes each of n equal parts of data with the one before it, and the first with the
// last. Going backwards, it needs a copy of only that one.
func mixWithPrevious(c *op.Chunk, data []byte, n int, mix func(dst, other []byte)) {
	size := len(data) / n
	last := c.Alloc(size)
	copy(last, data[len(data)-size:])
	for i := n - 1; i > 0; i-- {
		mix(data[i*size:][:size], data[(i-1)*size:][:size])
	}
	mix(data[:size], last)
}

func blendOf(dtype record.DType, share float64) func(dst, other []byte) {
	return func(dst, other []byte) { retouch.Mix(dst, other, dtype, share) }
}

func blend(f picture.Form, share float64, _ *op.Rand) (func(dst, other []byte), float64) {
	return blendOf(f.DType, share), share
}

func paste(f picture.Form, share float64, rng *op.Rand) (func(dst, other []byte), float64) {
	around := func(side int) (from, to int) {
		centre, half := rng.Below(side), int(math.Sqrt(1-share)/2*float64(side))
		return max(centre-half, 0), min(centre+half, side)
	}
	left, right := around(f.Width)
	top, bottom := around(f.Height)
	size := f.Size()
	if f.Planar() {
		size = f.DType.Size()
	}
	pitch := f.Width * size
	return func(dst, other []byte) {
		for plane := range slices.Chunk(dst, f.Height*pitch) {
			for y := top; y < bottom; y++ {
				copy(plane[y*pitch:][left*size:right*size], other[y*pitch+left*size:])
			}
			other = other[len(plane):]
		}
	}, 1 - float64((right-left)*(bottom-top))/float64(f.Width*f.Height)
}
