// Package image has the built-in operators that decode, move and convert images.
package image

import (
	"runtime"
	"runtime/debug"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image/internal/jpeg"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// Provider returns the family's operators.
func Provider() op.Provider {
	return op.Provider{Operators: []op.Operator{
		decode(), resize(), resizeKeepRatio(), centerCrop(), randomCrop(), randomCropOrPad(), randomResizedCrop(), randomFlip(),
		grayscale(), toFloat(), normalize(), channelsFirst(),
		randomZoomOut(), randomIoUCrop(), sanitizeBoxes(),
	}}
}

// Support says what this build runs images on.
type Support struct {
	// JPEG and Others name the decoders, with their versions.
	JPEG, Others string
	// FastJPEG is false in a build without cgo. Its decoder is several times slower, and its pixels
	// are not Pillow's.
	FastJPEG bool
	// OwnHuffman reports whether the engine's faster Huffman decoder and seek indexes are in use. They need a version of
	// libjpeg-turbo that they were tested with. The pixels are the same either way.
	OwnHuffman bool
	// Vectors names the instructions of the vector loops, or is empty if there are none. The pixels are the same in any case.
	Vectors string
	// AVX2 reports whether those are AVX2 or AVX-512.
	AVX2 bool
}

// Supported describes this build on this CPU.
func Supported() Support {
	others := codec.WebPLibrary() + ", " + runtime.Version()
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "golang.org/x/image" {
				others += ", x/image " + module.Version
			}
		}
	}
	set := pixel.Instructions()
	return Support{
		JPEG: jpeg.Library(), Others: others, FastJPEG: jpeg.Fast, OwnHuffman: jpeg.OwnHuffman(),
		Vectors: string(set), AVX2: set == lanes.AVX2 || set == lanes.AVX512,
	}
}

// operator completes spec as a map of the field image, and binds it to what edit makes of the parameters.
func operator(spec op.Spec, edit func(op.Params) (picture.Edit, error)) op.Operator {
	return configured(spec, func(cfg op.Config) (picture.Edit, error) { return edit(cfg.Params) })
}

// configured is operator for an edit that needs more than the parameters.
func configured(spec op.Spec, edit func(op.Config) (picture.Edit, error)) op.Operator {
	tensor := []op.Port{{Field: "image", Type: record.Type{Kind: record.Tensor}}}
	spec.Kind, spec.Writes = op.Map, tensor
	if spec.Reads == nil {
		spec.Reads = tensor
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		e, err := edit(cfg)
		if err != nil {
			return nil, err
		}
		e.Reopen = reopenJPEG
		return picture.Bind(spec, cfg, e)
	}}
}

// refine lets adjust change or refuse each step that o binds.
func refine(o op.Operator, adjust func(op.Config, *op.Step) error) op.Operator {
	bind := o.Bind
	o.Bind = func(cfg op.Config) (*op.Step, error) {
		step, err := bind(cfg)
		if err != nil {
			return nil, err
		}
		return step, adjust(cfg, step)
	}
	return o
}
