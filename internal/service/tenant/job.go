package tenant

import (
	"context"
	"net"
	"os"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/internal/service"
)

func (c *child) runJob(ctx context.Context, id string, stream net.Conn, memory *os.File) {
	host := service.Host{
		Shared: c.shared, Parse: c.parse, Vet: c.vet,
		Opened: func(loader *engine.Loader) func() { return c.watch(id, loader) },
	}
	if memory != nil {
		host.Memory = arena.New(memory)
		defer host.Memory.Close()
	}
	_ = service.Serve(ctx, stream, host) // The client that could hear of an error is gone.
}

// watch shows a loader in snapshots until the returned function is called.
func (c *child) watch(id string, loader *engine.Loader) (forget func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loaders[id] = loader
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.loaders, id)
	}
}
