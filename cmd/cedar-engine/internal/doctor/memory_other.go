//go:build !linux

package doctor

import "context"

func sharedMemory(context.Context) Finding {
	return Finding{"shared memory", Absent, "this system has no memfd", "run the Python loader on Linux"}
}
