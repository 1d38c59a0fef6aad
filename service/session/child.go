package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/internal/heaplimit"
)

// exitGrace is how long a pipeline may take to close once its client is gone. A read from a dead
// network mount never returns.
const exitGrace = 5 * time.Second

// ServeFunc answers one client until it closes the stream or ctx ends, and then closes the stream and
// the memory, a file that the client maps too.
type ServeFunc func(ctx context.Context, stream io.ReadWriteCloser, memory *os.File) error

// ServeAlone is the ServeFunc of a process that runs one pipeline.
func ServeAlone(ctx context.Context, stream io.ReadWriteCloser, memory *os.File) error {
	buffers := arena.New(memory)
	err := Serve(ctx, stream, Host{Memory: buffers, RankProcess: os.Getppid(), Remote: true, Opened: func(l *engine.Loader) func() {
		heaplimit.Set(l.Stats().MemoryBudget)
		return nil
	}})
	return errors.Join(err, buffers.Close())
}

// liveForClients sets up a process whose life its clients decide.
func liveForClients() {
	// A scheduler signals every process of a job, and the trainer then needs its engine for a last
	// checkpoint. Unlike an ignored signal, a caught one is not passed on to plugins.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)

	// With every thread computing, the runtime would poll the socket only every 10 ms, and a read that
	// blocks would keep a worker from its turn. Grants of CPU, not this number, bound the computing.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 4)
}

// ServeParent serves the process that started this one, which passed it one end of a socket pair
// and an empty file to share. The caller must exit when it returns.
func ServeParent(socket, memory int, serve ServeFunc) error {
	liveForClients()
	// A plugin that inherited the socket would hide this process's death from the client.
	unix.CloseOnExec(socket)
	unix.CloseOnExec(memory)
	if err := unix.SetNonblock(socket, true); err != nil {
		return fmt.Errorf("descriptor %d is not the client's socket: %w", socket, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	parent := os.Getppid()
	go watch(ctx, func() bool { return os.Getppid() == parent }, stop)

	done := make(chan error, 1)
	go func() {
		defer stop()
		done <- serve(ctx, closeHook{os.NewFile(uintptr(socket), "client"), stop}, os.NewFile(uintptr(memory), "batches"))
	}()
	return awaitEnd(ctx, done)
}

// awaitEnd returns what a session ends with, unless it outlasts its client for too long.
func awaitEnd(ctx context.Context, done <-chan error) error {
	<-ctx.Done()
	select {
	case err := <-done:
		return err
	case <-time.After(exitGrace):
		return errors.New("the pipeline did not stop after its client left")
	}
}

type closeHook struct {
	io.ReadWriteCloser
	closed func()
}

func (c closeHook) Close() error {
	defer c.closed()
	return c.ReadWriteCloser.Close()
}

// watch covers a client that dies while a fork of it keeps the socket open. Pdeathsig will not
// do, since it follows the thread that started this process.
func watch(ctx context.Context, alive func() bool, gone func()) {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for alive() {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
	gone()
}
