package service

import (
	"context"
	"errors"
	"fmt"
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

// ServeParent serves the process that started this one, which passed it one end of a socket pair
// and an empty file to share. The caller must exit when it returns.
func ServeParent(socket, memory int) error {
	// A scheduler signals every process of a job, and the trainer then needs its engine for a last
	// checkpoint. Unlike an ignored signal, a caught one is not passed on to plugins.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)

	// With every thread computing, the runtime would poll the socket only every 10 ms, and a read that
	// blocks would keep a worker from its turn. Grants of CPU, not this number, bound the computing.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 4)

	// A plugin that inherited the socket would hide this process's death from the client.
	unix.CloseOnExec(socket)
	unix.CloseOnExec(memory)
	if err := unix.SetNonblock(socket, true); err != nil {
		return fmt.Errorf("descriptor %d is not the client's socket: %w", socket, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go watchParent(ctx, stop)

	done := make(chan error, 1)
	go func() {
		buffers := arena.New(os.NewFile(uintptr(memory), "batches"))
		err := Serve(ctx, closeHook{os.NewFile(uintptr(socket), "client"), stop}, Host{Memory: buffers, Opened: limitHeap})
		done <- errors.Join(err, buffers.Close())
	}()
	<-ctx.Done()
	select {
	case err := <-done:
		return err
	case <-time.After(exitGrace):
		return errors.New("the pipeline did not stop after its client left")
	}
}

func limitHeap(l *engine.Loader) func() {
	heaplimit.Set(l.Stats().MemoryBudget)
	return nil
}

type closeHook struct {
	*os.File
	closed func()
}

func (c closeHook) Close() error {
	defer c.closed()
	return c.File.Close()
}

// watchParent covers a parent that dies while a fork of it keeps the socket open. Pdeathsig will not
// do, since it follows the thread that started this process.
func watchParent(ctx context.Context, gone func()) {
	parent := os.Getppid()
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for os.Getppid() == parent {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
	gone()
}
