package session

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/internal/heaplimit"
	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
	"github.com/cedar-engine/cedar-engine/service/session/internal/fetch"
)

// A rank joins by sending a length u32, little-endian, with the descriptor of its file for batches, and
// then that many bytes: the job's key and the rank's environment, each item ended by a NUL. The engine
// answers with the byte welcome, and a session follows. The socket's name ends in the key's SHA-256, and
// the key covers the engine's binary, so both sides are of one version.
const (
	welcome      = 1
	maxGreeting  = 8 << 20
	greetingTime = time.Minute
)

// ServeRanks is the one engine of a job's ranks on this machine. It takes a listening Unix socket that the
// first of them has already connected to, and returns when the last has left. The caller must then exit.
func ServeRanks(socket int) error {
	liveForClients()
	file := os.NewFile(uintptr(socket), "ranks")
	listener, err := net.FileListener(file)
	file.Close()
	if err != nil {
		return fmt.Errorf("descriptor %d is not a listening socket: %w", socket, err)
	}
	unixListener, ok := listener.(*net.UnixListener)
	if !ok {
		return fmt.Errorf("descriptor %d is not a Unix socket", socket)
	}
	(&rankHost{listener: unixListener, shared: core.NewShared(core.Quota{})}).run()
	return nil
}

type rankHost struct {
	listener *net.UnixListener
	shared   *core.Shared
	fetchers fetch.Registry

	mu      sync.Mutex
	clients int
	budgets int64 // of the open loaders together
	over    bool
}

func (h *rankHost) run() {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	for {
		conn, err := h.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // Out of descriptors, for now.
		case !h.enter():
			conn.Close() // That rank starts the next engine.
		default:
			sessions.Go(func() {
				defer conn.Close()
				defer h.leave()
				if err := h.serve(conn); err != nil {
					slog.Warn("a rank's session failed", "error", err)
				}
			})
		}
	}
}

func (h *rankHost) enter() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clients++
	return !h.over
}

func (h *rankHost) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clients--; h.clients == 0 {
		h.over = true
		h.listener.Close()
	}
}

func (h *rankHost) serve(conn *net.UnixConn) error {
	pid, sameUser := peer(conn)
	if !sameUser {
		return nil
	}
	memory, environ, err := h.greet(conn)
	if err != nil {
		return nil //nolint:nilerr // It is no rank of this job, or it died while joining.
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go watch(ctx, func() bool { return running(pid) }, stop)

	done := make(chan error, 1)
	go func() {
		buffers := arena.New(memory)
		err := Serve(ctx, lingering{conn, stop}, h.host(buffers, pid, environ))
		done <- errors.Join(err, buffers.Close())
	}()
	return awaitEnd(ctx, done)
}

func (h *rankHost) host(buffers *arena.Arena, pid int, environ []string) Host {
	return Host{
		Memory: buffers, Shared: h.shared, RankProcess: pid, Remote: true, fetchers: &h.fetchers,
		Vet: func(_ context.Context, _ *engine.Document, o *engine.Options) error {
			o.Environ = environ
			return nil
		},
		Opened: func(l *engine.Loader) func() {
			budget := l.Stats().MemoryBudget
			h.addBudget(budget)
			return func() { h.addBudget(-budget) }
		},
	}
}

// addBudget keeps the collector's limit at what the open loaders may use. That is less than the machine's
// budget where some of its ranks have other engines.
func (h *rankHost) addBudget(bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.budgets += bytes
	heaplimit.Set(min(h.budgets, h.shared.Usage().MemoryBudget))
}

func (h *rankHost) greet(conn *net.UnixConn) (memory *os.File, environ []string, err error) {
	_ = conn.SetDeadline(time.Now().Add(greetingTime)) // A closed connection fails the read too.
	var length [4]byte
	if memory, err = receiveFile(conn, length[:]); err != nil {
		return nil, nil, err
	}
	size := binary.LittleEndian.Uint32(length[:])
	greeting, err := io.ReadAll(io.LimitReader(conn, int64(min(size, maxGreeting))))
	items := strings.Split(strings.TrimSuffix(string(greeting), "\x00"), "\x00")
	if len(greeting) != int(size) || !strings.HasSuffix(h.listener.Addr().String(), fmt.Sprintf("%x", sha256.Sum256([]byte(items[0])))) {
		err = errors.Join(err, errors.New("it has another job's key"))
	}
	if err == nil {
		_, err = conn.Write([]byte{welcome})
	}
	if err = errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		memory.Close()
		return nil, nil, err
	}
	return memory, items[1:], nil
}

// receiveFile fills data, and returns the one file that was sent with it.
func receiveFile(conn *net.UnixConn, data []byte) (*os.File, error) {
	n, files, err := unixsocket.Receive(conn, data)
	if err != nil {
		return nil, err
	}
	if _, err = io.ReadFull(conn, data[n:]); err == nil && len(files) == 1 {
		return files[0], nil
	}
	for _, file := range files {
		file.Close()
	}
	return nil, errors.Join(err, errors.New("it did not send one file"))
}

// lingering stays open past its Close, so that the end of the stream tells a rank that its plugins have ended.
type lingering struct {
	net.Conn
	closed func()
}

func (l lingering) Close() error {
	defer l.closed()
	return l.SetDeadline(time.Now())
}
