//go:build amd64 || arm64

package confine

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// filter maps each allowed system call to conditions on its arguments, all of which must hold.
type filter map[uint32][]condition

// condition holds if an argument, under the mask, has one of the values.
// It sees the argument's low half, which is all that the kernel reads of those that are tested.
type condition struct {
	argument uint32
	mask     uint32
	values   []uint32
}

func oneOf(argument uint32, values ...uint32) []condition {
	return masked(argument, math.MaxUint32, values...)
}

func masked(argument, mask uint32, values ...uint32) []condition {
	return []condition{{argument, mask, values}}
}

func (f filter) allow(calls ...uint32) {
	for _, call := range calls {
		f[call] = nil
	}
}

// assemble answers an unlisted call with ENOSYS, on which libraries fall back to older calls, and a failed
// condition with EPERM. Each call's block ends in a verdict, so no jump is long.
func (f filter) assemble() []unix.SockFilter {
	const numberAt, archAt, argumentsAt = 0, 4, 16 // in struct seccomp_data
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(value uint32, ifEqual, ifNot int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(ifEqual), Jf: uint8(ifNot)}
	}
	verdict := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}

	// The same numbers mean other calls to a 32-bit process.
	program := []unix.SockFilter{load(archAt), skip(auditArch, 1, 0), verdict(unix.SECCOMP_RET_KILL_PROCESS), load(numberAt)}
	for _, call := range slices.Sorted(maps.Keys(f)) {
		var block []unix.SockFilter
		for _, c := range f[call] {
			block = append(block, load(argumentsAt+8*c.argument), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask})
			for i, value := range c.values {
				block = append(block, skip(value, len(c.values)-i, 0))
			}
			block = append(block, verdict(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM)))
		}
		block = append(block, verdict(unix.SECCOMP_RET_ALLOW))
		program = append(append(program, skip(call, 0, len(block))), block...)
	}
	return append(program, verdict(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))
}

func restrictCalls(programs bool, abi int) error {
	program := allowedCalls(programs, abi).assemble()
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// probeSeccomp offers the kernel no filter at all. One that takes filters gets as far as to miss it.
func probeSeccomp() error {
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, 0); errno != unix.EFAULT {
		return fmt.Errorf("seccomp filters are refused (%w); they take CONFIG_SECCOMP_FILTER, and a container that allows them", errno)
	}
	return nil
}
