package server

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// listenerMux divides one listener's connections between gRPC and HTTP. Each then has its own server:
// gRPC behind net/http would lose its buffers and windows.
type listenerMux struct {
	listener  net.Listener
	tls       *tls.Config // nil for plain text
	conns     *connections
	rpc, http *queue
}

func newListenerMux(listener net.Listener, certificate func() *tls.Certificate) *listenerMux {
	m := &listenerMux{listener: listener, conns: newConnections(mostStrangers), rpc: newQueue(listener.Addr()), http: newQueue(listener.Addr())}
	if certificate() != nil {
		m.tls = &tls.Config{
			MinVersion:     tls.VersionTLS13,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil },
			// A browser offers both and gets the first. Only gRPC offers nothing but h2.
			NextProtos: []string{"http/1.1", "h2"},
		}
	}
	return m
}

// accept returns when the listener is closed.
func (m *listenerMux) accept() {
	for {
		tcp, err := m.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // Descriptors have run out, and some will be closed.
			continue
		}
		go m.route(m.conns.add(tcp.(*net.TCPConn)))
	}
}

// route needs no deadline, since a connection that shows no token in time is closed.
func (m *listenerMux) route(c *connection) {
	var (
		routed net.Conn = c
		isRPC  bool
		err    error
	)
	if m.tls != nil {
		secure := tls.Server(c, m.tls)
		err = secure.Handshake()
		routed, isRPC = secure, secure.ConnectionState().NegotiatedProtocol == "h2"
	} else {
		isRPC, err = startsHTTP2(c.TCPConn)
	}
	switch {
	case err != nil:
		c.Close()
	case isRPC:
		m.rpc.put(routed)
	default:
		m.http.put(routed)
	}
}

// startsHTTP2 leaves what it reads in the socket. HTTP/2 opens with PRI, and no method of ours with PR.
func startsHTTP2(c *net.TCPConn) (bool, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return false, err
	}
	var start [2]byte
	err = raw.Read(func(fd uintptr) bool {
		n, _, err := unix.Recvfrom(int(fd), start[:], unix.MSG_PEEK)
		return n != 1 && err != unix.EAGAIN && err != unix.EINTR
	})
	return string(start[:]) == "PR", err
}

// queue is a listener whose connections were accepted elsewhere.
type queue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(addr net.Addr) *queue {
	return &queue{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (q *queue) put(c net.Conn) {
	select {
	case q.conns <- c:
	case <-q.closed:
		c.Close()
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case c := <-q.conns:
		return c, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

func (q *queue) Addr() net.Addr { return q.addr }
