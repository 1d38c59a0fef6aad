// Package drawn applies image operations whose random amounts are already drawn, such as those that
// torchvision or timm drew in a DataLoader's worker. It runs them on the kernels of the image steps.
package drawn

import (
	"context"
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/retouch"
)

// Op is one operation. The table in operations.go has the names, and what each takes.
type Op struct {
	Name string    `json:"name"`
	Args []float64 `json:"args,omitzero"`
	// Mode is nearest, bilinear or bicubic, or for pad a padding mode.
	Mode string `json:"mode,omitzero"`
	// Fill is no value for 0, one value, or one per channel.
	Fill []float64 `json:"fill,omitzero"`
	// Values is what erase paints in place of Fill: channel x height x width, of the image's element type.
	// For lut it is 256 levels for each channel.
	Values []byte `json:"values,omitzero"`
}

// Place returns the memory for a result: exactly its size, and aligned for its elements.
type Place func(dtype record.DType, shape record.Shape) ([]byte, error)

const field = "image"

var (
	ports = []op.Port{{Field: field, Type: record.Type{Kind: record.Tensor}}}
	spec  = op.Spec{Name: "drawn", Kind: op.Map, Reads: ports, Writes: ports}
)

var decodeStep = sync.OnceValues(func() (*op.Step, error) {
	for _, o := range image.Provider().Operators {
		if o.Spec.Name == "image.decode" {
			params, err := op.NewParams(o.Spec.Params, map[string]any{"exif": false})
			if err != nil {
				return nil, err
			}
			return o.Bind(op.Config{ID: o.Spec.Name, Params: params, In: record.Schema{Open: true}})
		}
	}
	return nil, op.Unknown("operator", "image.decode", nil)
})

// Apply decodes a file to RGB, with no regard to its orientation, and runs the operations on it. They
// compute as Pillow does until to_tensor, and as torchvision does on a tensor from there on. It calls
// place at most once. Many goroutines may call it at once.
func Apply(file []byte, ops []Op, place Place) error {
	decode, err := decodeStep()
	if err != nil {
		return err
	}
	edit, err := picture.Bind(spec, op.Config{ID: spec.Name, In: decode.Out}, picture.Edit{Apply: func(d *picture.Draft) error { return applyAll(d, ops) }})
	if err != nil {
		return err
	}
	fused, _ := decode.Fuser.Fuse([]*op.Step{decode, edit})

	m := memories.Get().(*memory)
	m.place = place
	defer m.release()
	chunk := op.Chunk{Items: make([]op.Item, 1), Memory: m}
	item := &chunk.Items[0]
	item.Set(field, record.NewBytes(file))
	if err := fused.Kernel.Run(context.Background(), &chunk); err != nil {
		return err
	}
	if item.Err != nil {
		return item.Err
	}
	if result := item.Get(field); !m.placed {
		copy(m.Slot(item, field, result.DType, result.Shape), result.Data)
	}
	return m.err
}

func applyAll(d *picture.Draft, ops []Op) error {
	e := retouch.Editor{Draft: d, Pillow: true}
	defer e.Flush()
	for i, o := range ops {
		if err := o.apply(&e); err != nil {
			return fmt.Errorf("operation %d, %s: %w", i+1, o.Name, err)
		}
	}
	return nil
}
