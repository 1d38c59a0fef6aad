package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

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
