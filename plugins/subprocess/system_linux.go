package subprocess

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// newSharedFile returns memory that has no name, and does not count against /dev/shm. It cannot
// shrink, which would fault the engine's mapping.
func newSharedFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("cedar-plugin", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "cedar-plugin")
	if _, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// isStopped is false for a process that a debugger holds, whose state is a lower-case t.
func isStopped(pid int) bool { return strings.HasPrefix(status(pid, "State"), "T") }

// privateMemory is the resident memory that a process shares with no file and no fork, in bytes.
func privateMemory(pid int) int64 {
	var kib int64
	if _, err := fmt.Sscan(procValue(pid, "smaps_rollup", "Private_Dirty"), &kib); err != nil {
		return anonymousMemory(pid)
	}
	return min(kib<<10, anonymousMemory(pid))
}

// anonymousMemory is the resident memory that a process shares with no file, in bytes.
func anonymousMemory(pid int) int64 {
	var kib int64
	_, _ = fmt.Sscan(status(pid, "RssAnon"), &kib)
	return kib << 10
}

func status(pid int, name string) string { return procValue(pid, "status", name) }

func procValue(pid int, file, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(data), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
