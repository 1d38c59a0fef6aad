package server

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

// Uploads may take a quarter of the disk quota. The disk cache takes up to half, which leaves the rest
// for indexes, compiled modules and pulled plugins.
const uploadsPart = 4

// uploads returns the tenant's store, under the present limits.
func (a *account) uploads(t *config.Tenant) (*bundle.Store, error) {
	limits := bundle.Limits{Blob: int64(a.server.config().Limits.Upload), Total: int64(t.Quota.Disk) / uploadsPart}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.store == nil || a.limits != limits {
		store, err := bundle.OpenStore(a.server.state.uploads(a.name), limits)
		if err != nil {
			return nil, err
		}
		a.store, a.limits = store, limits
	}
	return a.store, nil
}

// Upload takes the plugins and assets that the tenant's own store lacks.
func (c *call) Upload(ctx context.Context, stream link.Stream) error {
	t, err := c.tenant()
	if err != nil {
		return err
	}
	settings := c.server.config()
	stalled := time.AfterFunc(settings.Timeouts.Abandoned, func() {
		c.end(wire.Errorf(wire.Unavailable, "the upload did not finish in %v", settings.Timeouts.Abandoned))
	})
	defer stalled.Stop()
	select {
	case c.uploading <- struct{}{}:
		defer func() { <-c.uploading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	store, err := c.uploads(t)
	if err != nil {
		return c.uploadFailed(err)
	}
	manifest, err := store.Receive(stream, refusePrograms)
	if errors.Is(err, bundle.ErrLimit) {
		return c.refuse("disk", wire.Errorf(wire.Refused, "%v; the server's limits.upload is %s, and uploads may take a quarter of the disk quota of %s",
			err, settings.Limits.Upload, t.Quota.Disk))
	} else if err != nil {
		return c.uploadFailed(err)
	}
	var digests []string
	for _, file := range manifest.Files() {
		digests = append(digests, file.Digest)
	}
	if len(digests) > 0 {
		c.server.audit.record("upload", append(c.who(), "files", len(digests), "digests", digests[:min(len(digests), 16)])...)
	}
	return nil
}

func refusePrograms(m bundle.Manifest) error {
	if m.HasPrograms() {
		return errors.New("a server runs only Wasm plugins, and the subprocess plugins that its operator installed")
	}
	return nil
}

func (c *call) uploadFailed(err error) error {
	if _, ofDisk := errors.AsType[syscall.Errno](err); ofDisk {
		c.server.log.Error("cannot store an upload", "tenant", c.name, "error", err)
		return wire.Errorf(wire.Failed, "the server could not store the upload; its log says why")
	}
	return wire.Errorf(wire.Refused, "%v", err)
}
