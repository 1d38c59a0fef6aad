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
)

// deskPrefix starts the name of an abstract socket, which leaves no file behind. A client goes to no
// other name, whatever a server says.
const deskPrefix = "@cedar-engine-desk-"

// maxVisitors bounds the descriptors that local processes with no ticket can tie up.
const maxVisitors = 64

// Desk is the Unix socket where a client on the server's machine hands over its file for batches. The
// client sends one packet with the descriptor and the ticket that its session was given, and gets one
// byte back. A ticket is good once, and only until its session starts.
type Desk struct {
	name     string
	listener *net.UnixListener

	mu      sync.Mutex
	tickets map[string]*os.File // nil until the file has come
}

// OpenDesk listens under a random name.
func OpenDesk() (*Desk, error) {
	d := &Desk{name: deskPrefix + rand.Text(), tickets: map[string]*os.File{}}
	var err error
	if d.listener, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: d.name}); err != nil {
		return nil, err
	}
	go d.serve()
	return d, nil
}

// Close stops listening.
func (d *Desk) Close() error { return d.listener.Close() }

func (d *Desk) issue() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	ticket := rand.Text()
	d.tickets[ticket] = nil
	return ticket
}

// redeem ends a ticket, and returns the file that came with it, if any.
func (d *Desk) redeem(ticket string) *os.File {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer delete(d.tickets, ticket)
	return d.tickets[ticket]
}

func (d *Desk) deposit(ticket string, file *os.File) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if held, issued := d.tickets[ticket]; !issued || held != nil {
		return false
	}
	d.tickets[ticket] = file
	return true
}

func (d *Desk) serve() {
	visitors := make(chan struct{}, maxVisitors)
	for {
		conn, err := d.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // Descriptors have run out.
			continue
		}
		select {
		case visitors <- struct{}{}:
			go func() {
				d.attend(conn)
				<-visitors
			}()
		default:
			conn.Close() // That client gets frames.
		}
	}
}

func (d *Desk) attend(conn *net.UnixConn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(greetWithin))
	ticket, control := make([]byte, 64), make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := conn.ReadMsgUnix(ticket, control)
	if err != nil {
		return
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
	for _, m := range messages {
		descriptors, _ := unix.ParseUnixRights(&m)
		for _, fd := range descriptors {
			if !isMemory(fd) {
				unix.Close(fd)
			} else if file := os.NewFile(uintptr(fd), "batches"); d.deposit(string(ticket[:n]), file) {
				_, _ = conn.Write([]byte{1}) // A client that misses this says so, and starts again.
			} else {
				file.Close()
			}
		}
	}
}

// handOver fails where the desk is on another machine, or in another network namespace.
func handOver(ctx context.Context, w welcome, memory *os.File) error {
	if !strings.HasPrefix(w.Desk, deskPrefix) {
		return errors.New("the server takes no shared memory")
	}
	conn, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: w.Desk})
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
