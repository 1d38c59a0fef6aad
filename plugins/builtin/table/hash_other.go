//go:build !cgo || !amd64

package table

func (modulus) hashVectors([]int64, []uint64) int { return 0 }
