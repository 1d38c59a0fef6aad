package fair

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ownCgroup is the folder of this process's cgroup v2, or "".
func ownCgroup() string {
	for line := range strings.Lines(read("/proc/self", "cgroup")) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			return filepath.Join("/sys/fs/cgroup", path)
		}
	}
	return ""
}

// delegatedCgroup is ownCgroup if the process may divide it, and else "".
func delegatedCgroup() string {
	if dir := ownCgroup(); dir != "" && delegated(dir) {
		return dir
	}
	return ""
}

// claimCgroup checks that this process can move its children to a cgroup, and locks it until the file is closed.
func claimCgroup(root string) (*os.File, error) {
	above := ownCgroup()
	for len(above) > 1 && !strings.HasPrefix(root+"/", above+"/") {
		above = filepath.Dir(above)
	}
	if unix.Access(filepath.Join(above, "cgroup.procs"), unix.W_OK) == unix.EACCES {
		return nil, fmt.Errorf("to move a process there takes the right to write in %s", above)
	}
	lock, err := os.Open(root)
	if err == nil && unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK {
		lock.Close()
		return nil, errors.New("another server uses it")
	}
	return lock, err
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
