package tenant

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

// The control socket keeps the bounds of messages. The parent sends the confine.Policy, then the setup, and
// then control messages, each with a stream socket. The child sends single bytes: the first says that it is ready,
// and each later one asks for a line. So descriptors go only to the child. Both ends are one build of one program.
const (
	controlFD  = 3
	maxControl = 128 << 10
	// patience outlasts the pauses in which a tenant that is ahead of its share is stopped.
	patience = 30 * time.Second
)

type controlKind int

const (
	controlJob      controlKind = iota + 1 // serve a session; a second descriptor is its memory
	controlSnapshot                        // write a Report
	controlRequests                        // use this for requests to the parent
	controlWork                            // serve as a remote worker
	controlFiles                           // these were asked for under the Name: the connection to a plugin, or a decoder's socket and memory
)

type controlMessage struct {
	Kind controlKind
	Name string `json:",omitempty"` // of a job, or of files
}

type control struct{ *net.UnixConn }

func (c control) send(value any, files ...*os.File) error {
	message, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var fds []int
	var rights []byte
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
		rights = unix.UnixRights(fds...)
	}
	_ = c.SetWriteDeadline(time.Now().Add(patience)) // The write reports a closed socket.
	_, _, err = c.WriteMsgUnix(message, rights, nil)
	return err
}

// open sends a message, and returns the parent's end of its stream.
func (c control) open(o controlMessage, more ...*os.File) (net.Conn, error) {
	ours, theirs, err := unixsocket.Open(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := c.send(o, append([]*os.File{theirs}, more...)...); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}

// receive may get fewer files than were sent, if the process has too many. The parent then sees the stream end.
func (c control) receive(buffer []byte, value any) ([]*os.File, error) {
	n, files, err := unixsocket.Receive(c.UnixConn, buffer)
	if err != nil {
		return nil, err
	}
	return files, json.Unmarshal(buffer[:n], value)
}

// signal sends the child's one kind of message, and awaitSignal reads it.
func (c control) signal() error {
	_, err := c.Write([]byte{0})
	return err
}

func (c control) awaitSignal() error {
	_, err := c.Read(make([]byte, 1))
	return err
}

// listener makes a net.Listener of a source of connections.
type listener struct {
	accept func() (net.Conn, error)
	close  func() error
}

func (l *listener) Accept() (net.Conn, error) { return l.accept() }
func (l *listener) Close() error              { return l.close() }
func (l *listener) Addr() net.Addr            { return &net.UnixAddr{Name: "tenant", Net: "unix"} }
