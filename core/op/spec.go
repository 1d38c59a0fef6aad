// Package op is the one contract for operators and sources, built-in or not.
//
// An Operator has a Spec, which describes it, and a Bind function, which turns parameters and the
// incoming types into a Step. The Step's Kernel does the work, on one Chunk of samples at a time.
package op

import "github.com/cedar-engine/cedar-engine/core/record"

// Kind says how an operator changes the stream of samples.
type Kind string

// The kinds of operator.
const (
	Map       Kind = "map"       // one sample in, one out; after batch, one batch in and one out
	Filter    Kind = "filter"    // keeps or drops each sample, and changes none
	FlatMap   Kind = "flat_map"  // one sample in, any number out
	BatchMap  Kind = "batch_map" // a map that may stand only after batch
	Composite Kind = "composite" // a map that holds other steps
	Stream    Kind = "stream"    // sees samples in order, and keeps state that it can save
	Reader    Kind = "source"    // the Spec of a Source
)

// Spec describes an operator or a source. Validation, `cedar-engine ops`, the reference page and the
// Python functions all come from it. Plugins carry their Specs in this JSON form.
type Spec struct {
	Name   string  `json:"name"`
	Doc    string  `json:"doc,omitzero"` // its first sentence is the summary
	Kind   Kind    `json:"kind"`
	Params []Param `json:"params,omitzero"`
	// Reads and Writes list the fields that the operator uses. A step's `field` key renames the
	// first field of Reads, here and in Writes, and its `fields` key renames any.
	Reads  []Port `json:"reads,omitzero"`
	Writes []Port `json:"writes,omitzero"`
	// Opaque means that the operator takes the whole sample, and may add, change or remove any field.
	Opaque bool `json:"opaque,omitzero"`
	// Keypoints says that a plugin's SDK can read the role keypoints. Other plugins see such fields with
	// no role, and the fields get it back afterwards.
	Keypoints bool `json:"keypoints,omitzero"`
	// Structs says that a plugin's SDK can read structs and the role numbers. Other plugins get a dotted field
	// for each member.
	Structs bool `json:"structs,omitzero"`
	// WithTargets says that a subprocess's operator moves the targets of the image that it writes. It gets
	// all fields of a sample that has any, and may change them.
	WithTargets bool `json:"with_targets,omitzero"`
	// Extensions choose the files of a Format. Manifest, if set, is the name of the files that list those.
	Extensions []string `json:"extensions,omitzero"`
	Manifest   string   `json:"manifest,omitzero"`
	// Warp says that the operator is given an image's size, and gives a matrix by which the engine moves the image
	// and its targets. Its ports are WarpPorts.
	Warp bool `json:"warp,omitzero"`
	// Itemwise says that a Composite runs its steps on the items of the list that it reads.
	Itemwise bool `json:"-"`
	Traits
}

// Port is a field that an operator reads or writes, and what it needs or promises of its type.
type Port struct {
	Field string `json:"field"`
	record.Type
	// SameType, on a written field, promises the type and shape that the field had before.
	SameType bool `json:"same_type,omitzero"`
	// Optional, on a field read, lets it be missing or null. A written one is then left as it is.
	Optional bool `json:"optional,omitzero"`
}

// Traits are what the optimizer may assume of an operator. Each zero value is the safe one.
type Traits struct {
	// Deterministic means that the result depends only on the parameters and the fields read, and
	// not on the random stream. Only such steps are cached.
	Deterministic bool `json:"deterministic,omitzero"`
	// Pointwise means that each output pixel is a function of the same input pixel alone, whatever
	// its position and the image's size, and that no pixel value makes the step fail.
	Pointwise bool `json:"pointwise,omitzero"`
	// Crops means that the output is a rectangle of the input's own pixels, chosen from nothing but
	// its height and width and the random stream.
	Crops bool `json:"crops,omitzero"`
	// MovesPixels means that the step flips, turns or shifts the image, so that it must write the targets too.
	// It is a warning and not a promise: the engine refuses the step beside a target that it does not write.
	MovesPixels bool `json:"moves_pixels,omitzero"`
	// Cost is the work per input byte, in rough nanoseconds. Zero counts as 1. It decides the order
	// inside any_order, so changing it changes users' results.
	Cost float64 `json:"cost,omitzero"`
}
