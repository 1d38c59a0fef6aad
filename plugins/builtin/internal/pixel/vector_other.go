//go:build !cgo || !amd64

package pixel

import "github.com/cedar-engine/cedar-engine/core/record"

// UsesAVX2 reports whether the vector loops are in use.
func UsesAVX2() bool { return false }

func vectorHorizontal(_, _ View, _ *Axis) bool                { return false }
func vectorVertical(_, _ View, _ *Axis, _ int) bool           { return false }
func vectorToFloat(_, _ []byte, _ Format, _ *Norm, _ int) int { return 0 }
func vectorSplit(_, _ []byte, _ Format, _ int) int            { return 0 }
func vectorGray(_, _ []byte, _ Format, _ int) int             { return 0 }
func vectorMirror(_, _ View, _ bool) int                      { return 0 }
func vectorLocate(_ *positions, _, _ ramp, _ *ramp) int       { return 0 }
func vectorSample(_ []byte, _ *sampler, _, _ []float64) int   { return 0 }
func vectorWalk(_ []byte, _ *sampler, _ walk) bool            { return false }
func vectorRound(_, _ []byte, _ record.DType) int             { return 0 }

func vectorToRGB(_ View, _ *Planes, _, _ int, _ []between) (from, to int) { return 0, 0 }
