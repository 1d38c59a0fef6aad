// Package video has the built-in step that decodes clips, and the source of every clip of a folder.
// FFmpeg decodes, through package media. The image steps do the rest.
package video

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

const (
	videoField = picture.ClipField
	dataField  = "data"
)

// maxClipBytes bounds a clip that is decoded to RGB at its full size.
const maxClipBytes = 1 << 32

// Provider returns the family's operator and source.
func Provider() op.Provider {
	return op.Provider{Operators: []op.Operator{decode()}, Sources: []op.Source{clipsSource()}}
}

// timesOf names the field that has the times of a clip's frames.
func timesOf(field string) string { return field + "_times" }

func clipType(frames int) record.Type {
	return record.TensorType(record.Uint8, record.Image, frames, record.AnyDim, record.AnyDim, 3)
}

func timesType(frames int) record.Type {
	return record.TensorType(record.Float64, record.NoRole, frames)
}
