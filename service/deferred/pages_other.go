//go:build !linux

package deferred

func populate([]byte) {}
