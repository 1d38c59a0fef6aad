package fair

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// delegatedCgroup is the folder of this process's cgroup v2 if the process may divide it, and else "".
func delegatedCgroup() string {
	for line := range strings.Lines(read("/proc/self", "cgroup")) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			if dir := filepath.Join("/sys/fs/cgroup", path); delegated(dir) {
				return dir
			}
		}
	}
	return ""
}

// delegated asks for more than the right to write. Root has that everywhere, and a user has it in a
// terminal's cgroup, which the shell is in too.
func delegated(dir string) bool {
	alone := strings.TrimSpace(read(dir, "cgroup.procs")) == strconv.Itoa(os.Getpid())
	if !alone || !hasControllers(dir) || unix.Access(filepath.Join(dir, "cgroup.subtree_control"), unix.W_OK) != nil {
		return false
	}
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if n, err := unix.Getxattr(dir, mark, nil); err == nil && n > 0 {
			return true
		}
	}
	return os.Geteuid() != 0
}
