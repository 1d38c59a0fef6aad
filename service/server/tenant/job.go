package tenant

import (
	"context"
	"net"
	"os"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

// job is one session in the child.
type job struct {
	*child
	id string
	// pool has the tenant's remote workers, if any, for the document that was vetted last.
	pool   *worker.Pool
	config worker.Config
}

func (c *child) runJob(id string, stream net.Conn, memory *os.File) {
	defer c.occupy()()
	j := &job{child: c, id: id}
	defer j.closePool()
	host := session.Host{Shared: c.shared, Parse: c.parse, Vet: j.vet, Opened: j.opened}
	if memory != nil {
		host.Memory = arena.New(memory)
		host.Memory.Credit = c.credit
		defer host.Memory.Close()
	}
	_ = session.Serve(context.Background(), stream, host) // The client that could hear of an error is gone.
}

func (j *job) vet(ctx context.Context, doc *engine.Document, options *engine.Options) (err error) {
	options.PluginMemory = j.plugins.add
	if err := j.setup.vet(ctx, doc, options); err != nil || len(j.Remote) == 0 || j.isOpen(j.id) {
		return err
	}
	j.closePool()
	j.config = worker.Config{Client: link.Client{Dialer: j.parent.dialWorker}, AsWritten: true, Patient: j.RemoteOnly, Log: options.Log}
	if j.pool, err = worker.NewPool(j.config); err != nil {
		return err
	}
	options.Peers, options.RemoteOnly = j.pool, j.RemoteOnly
	return j.pool.Set(j.Remote)
}

func (j *job) opened(loader *engine.Loader) (closing func()) {
	if j.pool != nil {
		if err := j.pool.Start(context.Background(), loader); err != nil {
			j.config.Log.Warn("remote workers cannot be used", "error", err)
		}
	}
	return j.watch(j.id, loader)
}

func (j *job) closePool() {
	if j.pool != nil {
		_ = j.pool.Close() // It holds nothing that could be lost.
	}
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

func (c *child) isOpen(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.loaders[id] != nil
}
