package tenant

import (
	"debug/elf"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// command runs this very build, even if its file has since been replaced. A group of its own keeps a terminal's
// interrupt from the process, so that the server can drain it.
func command() *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}}
}

// dialWithin connects to a socket under a folder. It goes by a descriptor, so that no change of names in between
// can lead it out.
func dialWithin(folder, name string) (*os.File, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	place, err := root.OpenFile(name, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer place.Close()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprint("/proc/self/fd/", place.Fd()), Net: "unix"})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.File()
}

// unmapProgram takes the program's code and constants out of this process's resident set. They stay in the page cache,
// where all tenants share them, and come back when they are used. Tools that add up RSS then see what a tenant holds.
func unmapProgram() {
	const atEntry = 9
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer program.Close()
	vector, _ := unix.Auxv()
	i := slices.IndexFunc(vector, func(pair [2]uintptr) bool { return pair[0] == atEntry })
	if i < 0 {
		return
	}
	base, page := vector[i][1]-uintptr(program.Entry), uintptr(os.Getpagesize())
	for _, segment := range program.Progs {
		// Only whole pages that cannot have been written are the same when they are read again.
		start := base + uintptr(segment.Vaddr)
		from, to := (start+page-1)&^(page-1), (start+uintptr(segment.Filesz))&^(page-1)
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 && from < to {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
		}
	}
}
