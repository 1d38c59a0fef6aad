//go:build !cgo || !amd64

package simd

import "math"

func vectorApply(_ *Sparse, _ []float32, _ int, _ []float32, _, _ int) bool            { return false }
func vectorSubbands(_ *[granuleSize]float32, _ *Granules, _ *Sparse, _, _, _ int) bool { return false }
func vectorTranspose(_ []float32, _ int, _ []float32, _, _, _ int) bool                { return false }
func vectorCosine32(_ []float32, _ int, _ []float32, _, _ int) bool                    { return false }
func vectorPower(_ []float32, _ int, _ []float32, _, _, _ int) bool                    { return false }
func vectorInterpolate(_, _ []float32, _ []int32, _ []float32) int                     { return 0 }
func vectorLog10(_ []float32, _ float32) (done int, peak float32)                      { return 0, float32(math.Inf(-1)) }
func vectorRescale(_ []float32, _, _, _ float32) int                                   { return 0 }
