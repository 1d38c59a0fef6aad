package video

import (
	"context"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

func anyRecording(rng *op.Rand) *decoded {
	l := pixel.Layout{Width: 8 + rng.Below(60), Height: 8 + rng.Below(40), Depth: 8 + 2*rng.Below(2), ShiftX: rng.Below(2), ShiftY: rng.Below(2)}
	size := (l.Depth + 7) / 8
	chroma := ((l.Width-1)>>l.ShiftX + 1) * size
	l.Strides = [3]int{l.Width * size, chroma, chroma}
	p, _ := (&media.Frame{Planes: [3][]byte{{0}, {0}, {0}}, Depth: l.Depth, Matrix: media.BT709}).View()
	l.Color = p.Color
	d := &decoded{header: header{l, 1 + rng.Below(8)}, times: []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5}}
	d.frames = make([]byte, d.Len()*frameSize(l))
	for i := range d.frames {
		d.frames[i] = byte(rng.Uint64())
	}
	return d
}

// recipe binds a decoding that needs no FFmpeg, since its input is planes, and some image steps.
func recipe(t testing.TB, names ...string) []*op.Step {
	d := &decoder{choice: choice{frames: 3, stride: 3, start: startRandom}, fields: []string{videoField}, output: videoField}
	steps := []*op.Step{{ID: "decode", Out: record.Schema{}.With(videoField, clipType(3))}}
	picture.DecodeClip(steps[0], videoField, d.open)
	var catalog op.Catalog
	if err := catalog.Add("", image.Provider()); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		o, _ := catalog.Operator("image." + name)
		given := map[string]any{}
		if strings.Contains(name, "crop") {
			given["size"] = 21
		}
		params, _ := op.NewParams(o.Spec.Params, given)
		step, err := o.Bind(op.Config{ID: name, Params: params, In: steps[len(steps)-1].Out})
		if err != nil {
			t.Fatal(err)
		}
		steps = append(steps, step)
	}
	return steps
}

func runOn(v record.Value, seed uint64, kernels ...op.Kernel) *op.Item {
	c := op.Chunk{Items: []op.Item{{Sample: record.Sample{Seed: seed, Fields: []record.Field{{Name: videoField, Value: v.Share()}}}}}}
	for _, k := range kernels {
		_ = k.Run(context.Background(), &c) // These fail only items.
	}
	return &c.Items[0]
}

func TestConvertingOnlyTheCropChangesNoBit(t *testing.T) {
	for _, names := range [][]string{{"random_resized_crop", "random_flip", "to_float", "channels_first"}, {"random_flip", "center_crop"}} {
		steps := recipe(t, names...)
		fused, _ := steps[0].Fuser.Fuse(steps)
		var kernels []op.Kernel
		for _, step := range steps {
			kernels = append(kernels, step.Kernel)
		}
		for seed := range uint64(200) {
			planes := anyRecording(new(op.NewRand(seed, 0))).value()
			got, want := runOn(planes, seed, fused.Kernel), runOn(planes, seed, kernels...)
			if got.Err != nil || want.Err != nil || !got.Get(videoField).Equal(*want.Get(videoField)) {
				t.Fatalf("seed %d, %v: fused and unfused differ: %v, %v", seed, names, got.Err, want.Err)
			}
		}
	}
}

// FuzzDecoded checks that a list in the data which imitates the cache's planes can do no more than fail its sample.
func FuzzDecoded(f *testing.F) {
	kernel := recipe(f)[0].Kernel
	for seed := range uint64(4) {
		v := anyRecording(new(op.NewRand(seed, 0))).value()
		f.Add(v.Items[0].Data, v.Items[2].Data)
	}
	f.Fuzz(func(t *testing.T, head, frames []byte) {
		v := record.NewList([]record.Value{record.NewBytes(head), record.NewTensor(make([]float64, 6), 6), record.NewBytes(frames)})
		if it := runOn(v, 0, kernel); it.Err == nil && it.Get(videoField).Type().Conflicts(clipType(3)) {
			t.Errorf("the result is %s", it.Get(videoField).Type())
		}
	})
}
