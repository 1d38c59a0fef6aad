//go:build !linux

package wire

func isMemory(int) bool { return false }
