//go:build !linux

package subprocess

import "os"

// newSharedFile returns a temporary file that no longer has a name.
func newSharedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "cedar-plugin")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// isStopped cannot tell here, so a stopped process runs into its deadline.
func isStopped(int) bool { return false }

// privateMemory is not known here, so only shared memory is charged.
func privateMemory(int) int64 { return 0 }

func anonymousMemory(int) int64 { return 0 }
