package wire

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
)

// socketPrefix starts the name of an abstract socket, which leaves no file behind. A client goes to no
// other name, whatever a server says.
const socketPrefix = "@cedar-engine-desk-"

// maxConnections bounds the descriptors that local processes with no ticket can tie up.
const maxConnections = 64

// MemorySocket is the Unix socket where a client on the server's machine hands over its file for batches. The
// client sends one packet with the descriptor and the ticket that its session was given, and gets one
// byte back. A ticket is good once, and only until its session starts.
type MemorySocket struct {
	name     string
	listener *net.UnixListener

	mu      sync.Mutex
	tickets map[string]*os.File // nil until the file has come
}

// ListenForMemory listens under a random name.
func ListenForMemory() (*MemorySocket, error) {
	s := &MemorySocket{name: socketPrefix + rand.Text(), tickets: map[string]*os.File{}}
	var err error
	if s.listener, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: s.name}); err != nil {
		return nil, err
	}
	go s.serve()
	return s, nil
}

// Close stops listening.
func (s *MemorySocket) Close() error { return s.listener.Close() }

func (s *MemorySocket) issue() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket := rand.Text()
	s.tickets[ticket] = nil
	return ticket
}

// redeem ends a ticket, and returns the file that came with it, if any.
func (s *MemorySocket) redeem(ticket string) *os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.tickets, ticket)
	return s.tickets[ticket]
}

func (s *MemorySocket) store(ticket string, file *os.File) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held, issued := s.tickets[ticket]; !issued || held != nil {
		return false
	}
	s.tickets[ticket] = file
	return true
}

func (s *MemorySocket) serve() {
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // Descriptors have run out.
			continue
		}
		select {
		case slots <- struct{}{}:
			go func() {
				s.receive(conn)
				<-slots
			}()
		default:
			conn.Close() // That client gets frames.
		}
	}
}

func (s *MemorySocket) receive(conn *net.UnixConn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(greetWithin))
	ticket := make([]byte, 64)
	n, files, _ := unixsocket.Receive(conn, ticket) // After an error there are none.
	for _, file := range files {
		if isMemory(file) && s.store(string(ticket[:n]), file) {
			_, _ = conn.Write([]byte{1}) // A client that misses this says so, and starts again.
		} else {
			file.Close()
		}
	}
}

// handOver fails where the socket is on another machine, or in another network namespace.
func handOver(ctx context.Context, w welcome, memory *os.File) error {
	if !strings.HasPrefix(w.MemorySocket, socketPrefix) {
		return errors.New("the server takes no shared memory")
	}
	conn, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: w.MemorySocket})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(greetWithin / 2))
	if _, _, err = conn.WriteMsgUnix([]byte(w.Ticket), unix.UnixRights(int(memory.Fd())), nil); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err
}
