package tenant

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

// startWorker makes the child a remote worker, which serves the connections that are sent to the channel.
func (c *child) startWorker() chan<- net.Conn {
	conns := make(chan net.Conn)
	go func() {
		fmt.Fprintln(os.Stderr, c.work(conns))
		os.Exit(1)
	}()
	return conns
}

// work vets each document again, since the tenant's process on the server is no more trusted than this one.
func (c *child) work(conns <-chan net.Conn) error {
	store, err := bundle.OpenStore(c.forwarded(), bundle.Limits{Total: c.Disk / 4})
	if err != nil {
		return err
	}
	worker, err := worker.NewWorker(worker.WorkerConfig{Store: store, Shared: c.shared, Vet: c.vet, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return worker.Serve(context.Background(), &listener{
		close: func() error { return nil },
		accept: func() (net.Conn, error) {
			conn := <-conns
			return &heldConn{conn, sync.OnceFunc(c.occupy())}, nil
		},
	})
}

type heldConn struct {
	net.Conn
	release func()
}

func (c *heldConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
