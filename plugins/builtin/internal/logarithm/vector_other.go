//go:build !cgo || !amd64

package logarithm

func vector32(_, _ []float32) int { return 0 }
func vector64(_, _ []float64) int { return 0 }
