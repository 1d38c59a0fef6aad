package subprocess

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

// reapTime is how long a fork server may take to report the end of a process that was killed.
const reapTime = 2 * time.Second

var le = binary.LittleEndian

// forkLink is the link to a process that a fork server has made.
type forkLink struct {
	messages *net.UnixConn
	errors   *net.UnixConn // its standard error
	status   *net.UnixConn // its id, and later how it ended
	reader   *bufio.Reader
	child    *osProcess // nil until it has started
}

// fork has the pool's fork server start the process.
func (p *process) fork(life context.Context) error {
	p.child = newOSProcess(&output{echo: os.Stderr})
	forker, timeout := p.pool.forker, p.pool.settings.startTimeout
	server, err := forker.current()
	if err != nil {
		return err
	}
	l := &forkLink{}
	p.link = l
	files := []*os.File{p.memory.File}
	for _, conn := range []**net.UnixConn{&l.messages, &l.errors, &l.status} {
		var theirs *os.File
		if *conn, theirs, err = unixsocket.Open(syscall.SOCK_STREAM); err != nil {
			return err
		}
		defer theirs.Close()
		files = append(files, theirs)
	}
	pid, err := server.request(life, timeout, l.status, files)
	if life.Err() != nil {
		return errClosed // A fork that was made ends with its link.
	}
	if err != nil {
		err = server.failure(err, timeout)
		forker.discard(server)
		return op.Transient(err)
	}
	forker.chargeOnce(server)
	if pid != 0 {
		p.child.handle, _ = os.FindProcess(pid) // It always succeeds on Unix.
		p.child.group = pid
	}
	l.reader, l.child = bufio.NewReader(l.messages), p.child
	go l.watch()
	context.AfterFunc(life, l.end)
	return nil
}

// watch passes the process's errors on, and notes how it ends.
func (l *forkLink) watch() {
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(l.child.output, l.errors)
	}()
	status, err := readNumber(l.status)
	if err != nil { // The server is gone, and takes its forks with it.
		status = uint32(syscall.SIGKILL)
	}
	l.child.status = syscall.WaitStatus(status)
	l.child.kill()
	_ = l.errors.SetReadDeadline(time.Now().Add(outputDelay))
	<-copied
	l.child.output.close()
	close(l.child.exited)
}

// end kills the process, and bounds the wait for the news of that.
func (l *forkLink) end() {
	l.child.kill()
	l.messages.Close()
	if l.child.pid() == 0 {
		l.status.Close()
		l.errors.Close()
	}
	_ = l.status.SetReadDeadline(time.Now().Add(reapTime))
}

// Send writes a message's length, and then its JSON.
func (l *forkLink) Send(message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = l.messages.Write(append(le.AppendUint32(nil, uint32(len(data))), data...))
	return err
}

func (l *forkLink) Receive() ([]byte, error) {
	size, err := readNumber(l.reader)
	if err != nil {
		return nil, err
	}
	if size > pluginrpc.MaxMessage {
		return nil, fmt.Errorf("a message of %d bytes is past the limit", size)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(l.reader, data)
	return data, err
}

// ping has nothing to ask: a fork has no thread but the one that waits for a request.
func (l *forkLink) ping(context.Context) error { return nil }

func (l *forkLink) close() {
	if l.child != nil {
		l.end()
		<-l.child.exited
	}
	for _, conn := range []*net.UnixConn{l.messages, l.errors, l.status} {
		if conn != nil {
			conn.Close()
		}
	}
}
