package session

import (
	"errors"
	"io/fs"
	"net"
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// peer asks the kernel who has connected.
func peer(conn *net.UnixConn) (pid int, sameUser bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) { // If it fails, the peer counts as a stranger.
		if who, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid, sameUser = int(who.Pid), int(who.Uid) == os.Geteuid()
		}
	})
	return pid, sameUser
}

func statOf(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

// running is false for a process that has died, whether or not its parent has noticed.
func running(pid int) bool {
	stat, err := statOf(pid)
	if err != nil {
		return pid == 0 || !errors.Is(err, fs.ErrNotExist) // 0 is a process of another namespace.
	}
	return stat.State != "Z"
}

// Exiting reports whether a process has begun to end. Its files close before its children get another parent.
func Exiting(pid int) bool {
	const exitingFlag = 0x4
	stat, _ := statOf(pid)
	return stat.Flags&exitingFlag != 0 || !running(pid)
}
