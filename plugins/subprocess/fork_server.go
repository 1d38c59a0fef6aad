package subprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

// forker keeps a plugin's fork server: a process that has done the slow imports, and copies itself on request.
type forker struct {
	config   Config
	settings settings

	mu      sync.Mutex
	address string // of a server that the engine's client has started. It is tried once.
	server  *forkServer
}

type forkServer struct {
	control *net.UnixConn
	child   *child // nil if the engine did not start it
	charged int64  // to the budget
}

// current returns the server, and starts one if there is none.
func (f *forker) current() (*forkServer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if address := f.address; address != "" {
		f.address = ""
		if conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address}); err == nil {
			f.server = &forkServer{control: conn}
		}
	}
	if f.server != nil {
		return f.server, nil
	}
	control, theirs, err := unixsocket.Open(syscall.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	child := newChild(f.config, theirs, &output{echo: os.Stderr})
	child.cmd.Stdout = &output{echo: os.Stdout}
	child.cmd.Env = append(f.settings.environment(), pluginrpc.CookieKey+"="+pluginrpc.CookieValue)
	if err := child.Start(context.Background()); err != nil {
		control.Close()
		return nil, cannotRun(f.config.Command, err)
	}
	f.server = &forkServer{control: control, child: child}
	return f.server, nil
}

// chargeOnce counts the memory of a server that has made its first fork. That of the client's is the client's own.
func (f *forker) chargeOnce(s *forkServer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.server == s && s.child != nil && s.charged == 0 && f.config.Memory != nil {
		s.charged = anonymousMemory(s.child.pid())
		f.config.Memory.Charge(s.charged)
	}
}

// discard ends a server, unless another has taken its place. Its forks end with it.
func (f *forker) discard(s *forkServer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s == nil || f.server != s {
		return
	}
	f.server = nil
	s.control.Close()
	if s.child != nil {
		s.child.kill()
		<-s.child.exited
	}
	if s.charged != 0 {
		f.config.Memory.Charge(-s.charged)
	}
}

// close is for when no process is starting.
func (f *forker) close() { f.discard(f.server) }

// request asks for a fork that has these files, and returns its id. The server writes that to status.
func (s *forkServer) request(ctx context.Context, timeout time.Duration, status *net.UnixConn, files []*os.File) (pid int, err error) {
	descriptors := make([]int, len(files))
	for i, file := range files {
		descriptors[i] = int(file.Fd())
	}
	_, _, err = s.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(descriptors...), nil)
	for _, file := range files[1:] { // The first is the shared memory, which the engine keeps.
		file.Close()
	}
	if err != nil {
		return 0, err
	}
	_ = status.SetReadDeadline(time.Now().Add(timeout))
	stop := context.AfterFunc(ctx, func() { _ = status.SetReadDeadline(time.Now()) })
	id, err := readNumber(status)
	if !stop() {
		return 0, errClosed
	}
	return int(id), errors.Join(err, status.SetReadDeadline(time.Time{}))
}

// failure says why a request has failed.
func (s *forkServer) failure(err error, timeout time.Duration) error {
	text := "the process that it forks from has ended"
	if errors.Is(err, os.ErrDeadlineExceeded) {
		text = fmt.Sprintf("did not start within %v; if it needs longer, raise its `start_timeout`", timeout)
	} else if s.child != nil {
		text = s.child.fate() + " before it served any operator"
	}
	if s.child == nil {
		return errors.New("the plugin could not start a process: " + text)
	}
	words, _ := s.child.output.lastWords()
	return errors.New("the plugin's process " + text + words)
}

func readNumber(r io.Reader) (uint32, error) {
	var data [4]byte
	_, err := io.ReadFull(r, data[:])
	return le.Uint32(data[:]), err
}
