package augment

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
)

func randomFrames(seed uint64, dims ...int) record.Value {
	rng := op.NewRand(seed, 0)
	pixels := make([]byte, record.Dims(dims...).Len())
	for i := range pixels {
		pixels[i] = byte(rng.Uint64())
	}
	v := record.NewTensor(pixels, dims...)
	v.Role = record.Image
	return v
}

func frameOf(clip record.Value, i int) record.Value {
	size := len(clip.Data) / clip.Shape.Dim(0)
	clip.Shape, clip.Data = record.Dims(clip.Shape.Slice()[1:]...), clip.Data[i*size:][:size]
	return clip
}

// applyTo binds an operator to a sample and runs it, with the same id each time so that it draws alike.
func applyTo(t *testing.T, o op.Operator, p params, s record.Sample, batched bool) record.Sample {
	t.Helper()
	checked, err := op.NewParams(o.Spec.Params, p)
	if err != nil {
		t.Fatal(o.Spec.Name, err)
	}
	bound, err := o.Bind(op.Config{ID: "step", Params: checked, In: schemaOf(s), Batched: batched})
	if err != nil {
		t.Fatal(o.Spec.Name, err)
	}
	c := op.Chunk{Items: []op.Item{{Sample: s.Share()}}}
	if err := bound.Kernel.Run(context.Background(), &c); err != nil || c.Items[0].Err != nil {
		t.Fatal(o.Spec.Name, err, c.Items[0].Err)
	}
	for _, f := range c.Items[0].Fields {
		if bound.Out.Fields[f.Name].Conflicts(f.Value.Type()) {
			t.Fatalf("%s declares %v but gave %v", o.Spec.Name, bound.Out, schemaOf(c.Items[0].Sample))
		}
	}
	return c.Items[0].Sample
}

func TestEveryImageStepEditsEachFrameAsItWouldThatImage(t *testing.T) {
	const frames = 3
	given := params{
		"size": 9, "mean": 0.4, "std": 0.2, "padding": 2, "threshold": 100, "bits": 3, "sharpness_factor": 2,
		"kernel_size": 3, "degrees": 30, "config": "rand-m9-n2", "p": 0.8, "contrast": 0.5, "hue": 0.1,
	}
	for _, o := range slices.Concat(image.Provider().Operators, Provider().Operators) {
		name, isImageStep := strings.CutPrefix(o.Spec.Name, "image.")
		if !isImageStep || name == "decode" || o.Spec.Kind != op.Map {
			continue
		}
		p := params{}
		for _, param := range o.Spec.Params {
			p[param.Name] = given[param.Name]
		}
		for seed := range uint64(6) {
			clip := randomFrames(seed, frames, 14, 17, 3)
			if name == "normalize" {
				clip = record.NewTensor(slices.Repeat([]float32{0.1, 0.7}, clip.Shape.Len()/2), clip.Shape.Slice()...)
			}
			others := record.Sample{Seed: seed}
			if !strings.Contains(name, "aug") { // Those refuse targets.
				boxes := record.NewTensor([]float32{2, 3, 12, 11, 5, 5, 5.5, 9}, 2, 4)
				mask := frameOf(randomFrames(seed, 1, 14, 17), 0)
				boxes.Role, mask.Role = record.Boxes, record.Mask
				others.Set("boxes", boxes)
				if name != "sanitize_boxes" {
					others.Set("mask", mask)
				}
			}
			s := others.Clone()
			s.Set("video", clip)
			got := applyTo(t, o, p, s, false)
			for i := range frames {
				one := others.Clone()
				one.Set("image", frameOf(clip, i))
				for _, f := range applyTo(t, o, p, one, false).Fields {
					v := frameOf(*got.Get("video"), i)
					if f.Name != "image" {
						v = *got.Get(f.Name)
					}
					if !v.Equal(f.Value) {
						t.Fatalf("%s, seed %d: the %s of frame %d differs", name, seed, f.Name, i)
					}
				}
			}
		}
	}
}

func TestABatchOfClipsIsEditedAsItsFramesWouldBe(t *testing.T) {
	const size, frames = 3, 2
	for _, o := range Provider().Operators {
		p := map[string]params{"image.mixup": {"num_classes": 3}, "image.cutmix": {"num_classes": 3}, "image.pad": {"padding": 1}}[o.Spec.Name]
		if p == nil {
			continue
		}
		clips := randomFrames(1, size, frames, 12, 10, 3)
		batch := record.Sample{Seed: 4}
		batch.Set("label", record.NewTensor([]int64{0, 1, 2}, size))
		stills := batch.Clone()
		batch.Set("video", clips)
		got := applyTo(t, o, p, batch, true)
		for i := range frames {
			images := randomFrames(0, size, 12, 10, 3)
			for row := range size {
				copy(frameOf(images, row).Data, frameOf(frameOf(clips, row), i).Data)
			}
			stills.Set("image", images)
			want := applyTo(t, o, p, stills, true)
			for row := range size {
				if !bytes.Equal(frameOf(frameOf(*got.Get("video"), row), i).Data, frameOf(*want.Get("image"), row).Data) || !got.Get("label").Equal(*want.Get("label")) {
					t.Errorf("%s: frame %d of row %d differs", o.Spec.Name, i, row)
				}
			}
		}
	}
}
