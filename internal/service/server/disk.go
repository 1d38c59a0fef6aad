package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/service/bundle"
	"github.com/cedar-engine/cedar-engine/internal/service/link"
	"github.com/cedar-engine/cedar-engine/internal/service/server/config"
	"github.com/cedar-engine/cedar-engine/internal/service/wire"
)

// Uploads may take a quarter of the disk quota. The disk cache takes up to half, which leaves the rest
// for indexes, compiled modules and pulled plugins.
const uploadsPart = 4

// diskUse is the last measure of a tenant's folders.
type diskUse struct {
	bytes     int64
	cpu       time.Duration // that the tenant had used before it
	next      time.Time
	measuring bool
}

// due leaves alone a tenant that has not run, since it cannot have written.
func (d diskUse) due(now time.Time, cpu time.Duration, quota config.Size) bool {
	return !d.measuring && !now.Before(d.next) && (d.next.IsZero() || cpu != d.cpu || d.bytes > int64(quota))
}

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

// watchDisk measures the tenant's folders at the start, and whenever a process may have written.
func (a *account) watchDisk(now time.Time) {
	t, err := a.tenant()
	a.mu.Lock()
	defer a.mu.Unlock()
	cpu := a.usage().CPU
	if err != nil || !a.disk.due(now, cpu, t.Quota.Disk) {
		return
	}
	a.disk.measuring = true
	a.server.tasks.Go(func() {
		used := a.measureDisk()
		// However many files a tenant makes, counting them takes a twentieth of a core.
		pause := max(time.Second, 20*time.Since(now))
		if used > int64(t.Quota.Disk) {
			a.clearDisk(t.Quota.Disk)
			used = a.measureDisk()
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.disk = diskUse{bytes: used, cpu: cpu, next: time.Now().Add(pause)}
	})
}

func (a *account) measureDisk() int64 {
	return occupied(a.server.state.caches(a.name)) + min(occupied(a.server.state.uploads(a.name)), a.uploadsShare())
}

// uploadsShare keeps uploads from before a quota was lowered, which the store will drop, from ending jobs.
func (a *account) uploadsShare() int64 {
	if t, err := a.tenant(); err == nil {
		return int64(t.Quota.Disk) / uploadsPart
	}
	return 0
}

// clearDisk ends the tenant's processes and removes what they wrote, all of which can be computed again.
func (a *account) clearDisk(quota config.Size) {
	cause := wire.Errorf(wire.Crashed, "the tenant's process was ended for passing its disk quota of %s, and its caches were cleared; "+
		"ask the operator to raise quota.disk", quota)
	var err error
	a.exclusively(context.Background(), func() {
		for _, p := range a.liveProcesses() {
			p.kill(cause)
			<-p.Done()
			p.share.Close()
		}
		caches := a.server.state.caches(a.name)
		occupied(caches) // That makes every folder writable.
		err = os.RemoveAll(caches)
	})
	a.mu.Lock()
	a.refusals["disk"]++
	a.mu.Unlock()
	a.server.audit.alert("over quota", "tenant", a.name, "quota", "disk", "error", errors.Join(cause, err))
}

// occupied adds up the blocks under a folder, with one at least for each file. Its owner may be changing
// it meanwhile, so the walk is held inside it, and opens any folder that was closed to hide its content.
func occupied(dir string) (total int64) {
	_ = os.Chmod(dir, 0o700)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			total += max(4096, 512*info.Sys().(*syscall.Stat_t).Blocks)
			if entry.IsDir() && info.Mode()&0o700 != 0o700 {
				_ = root.Chmod(filepath.FromSlash(path), 0o700)
			}
		}
		return nil
	})
	return total
}
