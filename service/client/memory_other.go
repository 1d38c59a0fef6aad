//go:build !linux

package client

import "os"

// Batches come as frames on these systems.

func newFile() *os.File { return nil }

func reopenAt(*os.File, int64) *os.File { return nil }

func dropPages(*os.File, int64, int64) {}
