//go:build !cgo || !(amd64 || arm64)

package pixel

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lanes"
)

// Instructions names those that the vector loops use.
func Instructions() lanes.Set { return lanes.None }

func vectorHorizontal(_, _ View, _ *Axis) bool                { return false }
func vectorVertical(_, _ View, _ *Axis, _ int, _ Later) bool  { return false }
func vectorToFloat(_, _ []byte, _ Format, _ *Norm, _ int) int { return 0 }
func vectorSplit(_, _ []byte, _ Format, _ int) int            { return 0 }
func vectorGray(_, _ []byte, _ Format, _ int) int             { return 0 }
func vectorMirror(_, _ View, _ bool) int                      { return 0 }
func vectorRound(_, _ []byte, _ record.DType) int             { return 0 }

func vectorToRGB(_ View, _ *Planes, _, _ int, _ []between) (from, to int) { return 0, 0 }
