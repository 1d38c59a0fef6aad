package augment

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// arena hands out the same memory for every sample, as the executor's pool does.
type arena struct{ memory, free []byte }

func (a *arena) Alloc(n int) []byte {
	buf := a.free[:n:n]
	a.free = a.free[(n+63)&^63:]
	return buf
}

func (*arena) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }

// measure runs a step on a sample that it may write to, if owned, with a new seed each time.
func measure(b *testing.B, u use, s record.Sample, owned bool) {
	kernel, memory := u.mustBind(b, s).Kernel, &arena{memory: make([]byte, 16<<20)}
	c, template := op.Chunk{Items: make([]op.Item, 1), Memory: memory}, s
	if !owned {
		template = s.Share()
	}
	it := &c.Items[0]
	b.ReportAllocs()
	for b.Loop() {
		memory.free, it.Fields = memory.memory, append(it.Fields[:0], template.Fields...)
		it.Seed++
		if err := kernel.Run(context.Background(), &c); err != nil || it.Err != nil {
			b.Fatal(err, it.Err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*s.Size()), "ns/B")
}

func BenchmarkImage(b *testing.B) {
	for _, c := range []struct {
		name string
		use
	}{
		{"color_jitter", jitterAll},
		{"photometric_distort", step("image.photometric_distort", nil)},
		{"gaussian_blur", step("image.gaussian_blur", params{"kernel_size": 11})},
		{"random_grayscale", step("image.random_grayscale", params{"p": 1})},
		{"random_erasing", step("image.random_erasing", params{"p": 1})},
		{"random_erasing_noise", step("image.random_erasing", params{"p": 1, "value": "random"})},
		{"pad", step("image.pad", params{"padding": 4})},
		{"rand_augment", step("image.rand_augment", nil)},
		{"trivial_augment_bilinear", step("image.trivial_augment_wide", params{"interpolation": "bilinear"})},
		{"auto_augment", step("image.auto_augment", nil)},
		{"augmix", step("image.augmix", nil)},
		{"random_rotation", step("image.random_rotation", params{"degrees": 30})},
		{"random_affine_bilinear", step("image.random_affine", params{"degrees": 30, "shear": 10, "interpolation": "bilinear"})},
		{"random_perspective", step("image.random_perspective", params{"p": 1})},
	} {
		for _, f := range formats {
			b.Run(fmt.Sprintf("%s/%vx%d", c.name, f.DType, f.Channels), func(b *testing.B) {
				measure(b, c.use, sampleOf(noise(f, 244, 244)), false)
			})
		}
	}
}

func BenchmarkPillow(b *testing.B) {
	run := func(name string, u use) {
		b.Run(name, func(b *testing.B) { measure(b, u, sampleOf(noise(formats[0], 224, 224)), false) })
	}
	timm := func(config string, operations any) use {
		return step("image.timm_augment", params{"config": config, "interpolation": "bicubic", "operations": operations})
	}
	run("color_jitter", pillowSteps[0])
	run("rand-m9-mstd0.5-inc1", timm("rand-m9-mstd0.5-inc1", nil))
	for _, name := range slices.Concat(timmMoves, timmLevelled, timmOthers, []string{"GaussianBlur"}) {
		run(name, timm("rand-m9-mstd0.5-n1-p1", name))
	}
}

func BenchmarkBatch(b *testing.B) {
	const size = 64
	labels := record.Field{Name: "label", Value: record.NewTensor(make([]int64, size), size)}
	for _, name := range []string{"mixup", "cutmix"} {
		for _, f := range []int{0, 2} {
			b.Run(fmt.Sprintf("%s/%v", name, formats[f].DType), func(b *testing.B) {
				measure(b, step("image."+name, params{"num_classes": 1000}), sampleOf(noise(formats[f], size, 224, 224), labels), true)
			})
		}
	}
}
