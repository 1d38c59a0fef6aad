// Package unixsocket makes Unix sockets for other processes, and receives the files that are passed over them.
package unixsocket

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Pair returns the two ends of a new socket of a type such as SOCK_STREAM.
func Pair(kind int) (ours, theirs *os.File, err error) {
	// No child that starts meanwhile may inherit them.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, kind, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Open is Pair with this process's end as a connection.
func Open(kind int) (*net.UnixConn, *os.File, error) {
	ours, theirs, err := Pair(kind)
	if err != nil {
		return nil, nil, err
	}
	conn, err := Conn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
}

// Conn takes over a file that is a Unix socket.
func Conn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if local, ok := conn.(*net.UnixConn); ok {
		return local, nil
	}
	return nil, errors.Join(errors.New("it is not a Unix socket"), conn.Close())
}

// Receive reads once, and also returns the files that came with the bytes. It has room for two. The kernel drops
// any more, and those past the process's limit.
func Receive(conn *net.UnixConn, data []byte) (n int, files []*os.File, err error) {
	control := make([]byte, unix.CmsgSpace(2*4))
	n, controlSize, _, _, err := conn.ReadMsgUnix(data, control)
	if err != nil {
		return 0, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize]) // The kernel wrote them.
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return n, files, nil
}
