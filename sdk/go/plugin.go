// Package cedar is the SDK for plugins written in Go. One source builds as a subprocess, with a plain
// `go build`, or as a Wasm module, with `GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared`.
//
//	var plugin = cedar.New(cedar.Map("invert", invert, cedar.Options{Deterministic: true}))
//
//	func invert(image *cedar.Image, _ *cedar.NoParams, _ *cedar.Rand) error {
//		for i, value := range image.Pix {
//			image.Pix[i] = 255 - value
//		}
//		return nil
//	}
//
//	func main() { plugin.Serve() }
package cedar

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Plugin is a set of operators.
type Plugin struct{ operators []Operator }

// New makes the program's one plugin. Call it in a package-level variable's declaration, because a
// Wasm module never runs main.
func New(operators ...Operator) *Plugin {
	p := &Plugin{operators}
	export(p)
	return p
}

// Rand is the random stream of one step on one sample. Draw from nothing else, or results will
// depend on the number of workers.
type Rand = op.Rand

// Sample is a whole sample. An operator that takes one may add, change or remove any field.
type Sample = record.Sample

// Value is a field of any type.
type Value = record.Value

// NoParams is the parameter type of an operator that has none.
type NoParams struct{}

// Options are what an operator declares about itself. Each zero value is safe.
type Options struct {
	Doc string
	// Field is the field to work on, unless the step names another. The default is "image" for an
	// Image, "text" for a string, and "data" otherwise.
	Field string
	// Reads, Optional and Writes limit an operator on a Sample to these fields, which a step may then rename.
	// It gets those of Reads, and those of Optional that are there and not null. It may change only those of Writes,
	// and must leave them all in the Sample, but for optional ones that it did not get.
	Reads, Optional, Writes []string
	// SameShape promises that the field keeps its type and shape.
	SameShape bool
	// Deterministic promises that the operator does not use its Rand, so it may be cached.
	Deterministic bool
	// Pointwise promises that each output pixel depends on the same input pixel alone.
	Pointwise bool
	// MovesPixels says that the operator flips, turns or shifts the image. It is then refused beside
	// boxes, masks or keypoints that it does not write.
	MovesPixels bool
	// Cost is the work per input byte, in rough nanoseconds.
	Cost float64
}

func missingAsset(name string) error {
	return fmt.Errorf("there is no asset %q: add it to the plugin's `assets` in the pipeline document", name)
}
