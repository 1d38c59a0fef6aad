//go:build cgo

package image

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image/internal/jpegtest"
)

// batchMemory stands in for the executor: Alloc reuses a warm arena, and Slot walks through a batch.
type batchMemory struct {
	arena, batch []byte
	used, slot   int
	last         bool
}

func (m *batchMemory) Alloc(n int) []byte {
	start := m.used
	if m.used += (n + 63) &^ 63; m.used > len(m.arena) {
		return record.NewAligned(n)
	}
	return m.arena[start : start+n : start+n]
}

func (m *batchMemory) Slot(_ *op.Item, _ string, dtype record.DType, shape record.Shape) []byte {
	n := shape.Len() * dtype.Size()
	if !m.last || n > len(m.batch) {
		return nil
	}
	m.slot = (m.slot + 1) % (len(m.batch) / n)
	return m.batch[m.slot*n:][:n]
}

// benchFiles returns JPEGs from the class folders in $CEDAR_BENCH_IMAGES, or else noisy ones of
// ImageNet's usual size.
func benchFiles(b *testing.B) (samples []record.Sample) {
	b.Helper()
	const count = 100
	var paths []string
	if dir := os.Getenv("CEDAR_BENCH_IMAGES"); dir != "" {
		paths, _ = filepath.Glob(filepath.Join(dir, "*", "*"))
	}
	for i := range count {
		if len(paths) == 0 {
			form := jpegtest.Form{Width: 500, Height: 375, Channels: 3, Quality: 93, Noise: 40, Sampling: [2]int{2, 2}}
			samples = append(samples, sampleOf(record.NewBytes(jpegtest.Encode(new(op.NewRand(uint64(i), 0)), form))))
			continue
		}
		data, err := os.ReadFile(paths[i*len(paths)/count])
		if err != nil {
			b.Fatal(err)
		}
		samples = append(samples, sampleOf(record.NewBytes(data)))
	}
	return samples
}

func cpuMicroseconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3
}

func BenchmarkRecipes(b *testing.B) {
	decode, flip, float, gray := written{"decode", nil}, written{"random_flip", nil}, written{"to_float", nil}, written{"grayscale", nil}
	crop, planar := written{"random_resized_crop", with{"size": 224}}, written{"channels_first", nil}
	norm := written{"normalize", with{"mean": []float64{0.485, 0.456, 0.406}, "std": []float64{0.229, 0.224, 0.225}}}
	bicubic := written{"random_resized_crop", with{"size": 224, "interpolation": "bicubic"}}
	train := []written{decode, crop, flip, float, norm, planar}
	files := benchFiles(b)
	var decoded []record.Sample
	for _, s := range files {
		decoded = append(decoded, runOn(b, s, mustBind(b, s, decode), 1).Sample)
	}
	for _, c := range []struct {
		name    string
		input   []record.Sample
		longest int
		chain   []written
	}{
		{"decode", files, 1, train[:1]},
		{"train", files, 9, train},
		{"train_unfused", files, 1, train},
		{"train_in_two_runs", files, 3, train},
		{"train_cached", decoded, 9, train[1:]},
		{"train_pillow_cached", decoded, 9, []written{{"random_resized_crop", with{"size": 224, "pillow": true}}, flip, float, norm, planar}},
		{"train_bicubic", files, 9, []written{decode, bicubic, flip, float, norm, planar}},
		{"train_bicubic_cached", decoded, 9, []written{bicubic, flip, float, norm, planar}},
		{"validate", files, 9, []written{decode, {"resize", with{"size": 256}}, {"center_crop", with{"size": 224}}, float, norm, planar}},
		{"float_crop_gray", files, 9, []written{decode, float, crop, flip, gray}},
		{"float_gray_crop", files, 9, []written{decode, float, gray, crop, flip}},
		{"gray_crop_cached", decoded, 9, []written{gray, crop, flip}},
	} {
		b.Run(c.name, func(b *testing.B) { benchmark(b, c.input, kernels(mustBind(b, c.input[0], c.chain...), c.longest)) })
	}
}

func benchmark(b *testing.B, input []record.Sample, run []op.Kernel) {
	b.Helper()
	memory := &batchMemory{arena: make([]byte, 8<<20), batch: make([]byte, 400<<20)} // A few batches of 256, which no cache holds.
	for i := 0; i < len(memory.batch); i += 4096 {
		memory.batch[i] = 1 // Page faults are not what is measured.
	}
	c := op.Chunk{Items: make([]op.Item, 1), Memory: memory}
	b.ReportAllocs()
	it, start := &c.Items[0], cpuMicroseconds()
	for i := 0; b.Loop(); i++ {
		it.Seed, memory.used = uint64(i), 0
		it.Set("image", input[i%len(input)].Fields[0].Value.Share())
		for n, k := range run {
			memory.last = n == len(run)-1
			if err := k.Run(context.Background(), &c); err != nil || it.Err != nil {
				b.Fatal(err, it.Err)
			}
		}
	}
	b.ReportMetric((cpuMicroseconds()-start)/float64(b.N), "cpu-µs/op")
}
