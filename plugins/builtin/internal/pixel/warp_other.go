//go:build !cgo || !amd64

package pixel

func vectorWarps() bool                                     { return false }
func vectorLocate(_ *positions, _, _ ramp, _ *ramp) int     { return 0 }
func vectorSample(_ []byte, _ *sampler, _, _ []float64) int { return 0 }
func vectorWalk(_ []byte, _ *sampler, _ walk) bool          { return false }
