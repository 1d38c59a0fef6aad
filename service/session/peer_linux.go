package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"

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

// running is false for a process that has died, whether or not its parent has noticed.
func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return pid == 0 || !errors.Is(err, fs.ErrNotExist) // 0 is a process of another namespace.
	}
	return !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}

// Exiting reports whether a process has begun to end. Its files close before its children get another parent.
func Exiting(pid int) bool {
	const flagsField, exitingFlag = 6, 0x4
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= flagsField {
		return !running(pid)
	}
	flags, _ := strconv.ParseUint(string(fields[flagsField]), 10, 32)
	return flags&exitingFlag != 0
}

// receiveFile fills data, and returns the one file that was sent with it.
func receiveFile(conn *net.UnixConn, data []byte) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return nil, err
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if _, err = io.ReadFull(conn, data[n:]); err == nil && len(fds) == 1 {
		return os.NewFile(uintptr(fds[0]), "batches"), nil
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	return nil, errors.Join(err, errors.New("it did not send one file"))
}
