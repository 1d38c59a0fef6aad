//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	mayRead = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	mayRun  = mayRead | unix.LANDLOCK_ACCESS_FS_EXECUTE
	// mayWrite has no symbolic links, pipes or devices, so the server is safe when it measures or clears the folder.
	mayWrite = mayRead | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR
	// onFiles are the only rights that a rule on a file, rather than a folder, may hold.
	onFiles = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// machineFacts are what the loader, the Go runtime and numeric libraries read at their start.
var machineFacts = []string{
	"/etc/ld.so.cache", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo",
	"/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage",
}

func landlockVersion() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch errno {
	case 0:
		return int(abi), nil
	case unix.EOPNOTSUPP:
		return 0, errors.New("this kernel has Landlock turned off; add landlock to its lsm= boot parameter")
	case unix.ENOSYS:
		return 0, errors.New("this kernel has no Landlock, or a container hides it; it takes Linux 5.13 with CONFIG_SECURITY_LANDLOCK")
	}
	return 0, fmt.Errorf("the Landlock system calls are refused (%w); allow them in the container's or the service's filter", errno)
}

// handled is all that a version of Landlock can refuse. It refuses only what it is told to handle.
func handled(abi int) (a unix.LandlockRulesetAttr) {
	a.Handled_access_fs = unix.LANDLOCK_ACCESS_FS_REFER - 1
	for since, right := range map[int]uint64{
		abiRefer: unix.LANDLOCK_ACCESS_FS_REFER, abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		abiDevices: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, abiSockets: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if abi >= since {
			a.Handled_access_fs |= right
		}
	}
	if abi >= abiNetwork {
		a.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiScopes {
		a.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	return a
}

// rules maps each path to its rights.
func rules(p Policy) map[string]uint64 {
	rights := map[string]uint64{os.DevNull: mayWrite}
	allow := func(right uint64, paths ...string) {
		for _, path := range paths {
			rights[path] |= right
		}
	}
	allow(mayRead, machineFacts...)
	allow(mayRun, ownProgram()...)
	readable := slices.Concat(p.Read, p.Exact)
	allow(mayRead, readable...)
	allow(mayWrite, p.Write...)
	if p.Programs {
		allow(mayRun, SystemFolders()...)
		allow(mayRun, readable...)
		allow(unix.LANDLOCK_ACCESS_FS_MAKE_SOCK, p.Write...)
	}
	return rights
}

// ownProgram lists this program with its loader and libraries, wherever they are installed.
func ownProgram() []string {
	paths := []string{self}
	mappings, _ := os.ReadFile("/proc/self/maps") // Without them the exec fails, and says so.
	for line := range strings.Lines(string(mappings)) {
		if start := strings.IndexByte(line, '/'); start >= 0 && strings.Contains(strings.Fields(line)[1], "x") {
			paths = append(paths, strings.TrimSuffix(line[start:], "\n"))
		}
	}
	return paths
}

func restrictFiles(p Policy, abi int) error {
	attr := handled(abi)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(ruleset))
	for path, rights := range rules(p) {
		// What is missing, replaced or out of reach gets no rule, and so stays closed.
		err := addRule(ruleset, path, rights&attr.Handled_access_fs, slices.Contains(p.Exact, path))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && err != unix.ELOOP && err != unix.ENOTDIR {
			return fmt.Errorf("granting %s: %w", path, err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

func addRule(ruleset uintptr, path string, rights uint64, exact bool) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// This takes the place of openat2, which systemd's RestrictSUIDSGID and some containers refuse.
	if opened, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); exact && (err != nil || opened != path) {
		return unix.ELOOP
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= onFiles
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
