//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const self = "/proc/self/exe"

// Probe asks the kernel what it offers.
func Probe() (s Support) {
	s.ABI, s.Landlock = landlockVersion()
	s.Seccomp = probeSeccomp()
	return s
}

// Exec confines this process and runs its program again, with these arguments and this environment, and
// with only the descriptors below keep. It is killed when the thread that started it ends. Exec returns only if
// it fails, and the process must then exit.
func Exec(p Policy, arguments, environment []string, keep int) error {
	runtime.LockOSThread()
	support := Probe()
	if p.MaxABI > 0 {
		support.ABI = min(support.ABI, p.MaxABI)
	}
	if err := support.Check(p.Programs); err != nil && !p.Lenient {
		return err
	}
	err := errors.Join(closeOnExec(keep), setLimits(), dropPrivileges(),
		// The kernel keeps this for each thread, and only this one survives.
		unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0))
	if err == nil && support.Landlock == nil {
		err = restrictFiles(p, support.ABI)
	}
	if err == nil && support.Seccomp == nil {
		err = restrictCalls(p.Programs, support.ABI)
	}
	if err != nil {
		return err
	}
	return os.NewSyscallError("execve", syscall.Exec(self, arguments, environment))
}

// closeOnExec covers descriptors that the server itself inherited.
func closeOnExec(from int) error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= from {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// setLimits leaves memory alone: address space says little about a process that reserves gigabytes for each
// Wasm instance, so memory is watched from outside.
func setLimits() error {
	const mostFiles = 16 << 10
	// When the machine runs out of memory, a tenant goes before the server does.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	for resource, most := range map[int]uint64{
		unix.RLIMIT_NOFILE: mostFiles, unix.RLIMIT_CORE: 0, unix.RLIMIT_MEMLOCK: 0, unix.RLIMIT_NICE: 0, unix.RLIMIT_RTPRIO: 0,
	} {
		var limit unix.Rlimit
		err := unix.Getrlimit(resource, &limit)
		if most = min(most, limit.Max); err == nil {
			err = unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most})
		}
		if err != nil {
			return fmt.Errorf("setting resource limit %d: %w", resource, err)
		}
	}
	return nil
}

// dropPrivileges holds across exec even for root, because no_new_privs lets exec keep only the
// capabilities that the thread already has.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	// This ends past the last capability, or at once for a process that has none.
	for c := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) == nil; {
		c++
	}
	var none [2]unix.CapUserData
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
