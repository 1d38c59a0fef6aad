package config

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

func (c *Config) setDefaults() {
	c.Listen = DefaultListen
	c.Limits = Limits{Message: 64 << 20, Upload: 256 << 20, Requests: 200, Connections: 1024}
	c.Timeouts = Timeouts{Abandoned: 15 * time.Minute, Idle: 10 * time.Minute, Drain: 20 * time.Second}
}

// unset tells a cache quota that was left out from one of zero.
const unset = -1

func (t *Tenant) setDefaults() {
	t.Weight = 1
	t.Quota = Quota{Memory: 4 << 30, Cache: unset, Disk: 10 << 30, Pipelines: 16, Threads: 4096}
}

// defaultState is the folder that systemd has made, or else one that belongs to the named file or folder.
func defaultState(owner string) Path {
	if dirs := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return Path(dirs[0])
	}
	sum := sha256.Sum256([]byte(owner))
	dir, _ := filepath.Abs(filepath.Join(storage.CacheDir(), "servers", hex.EncodeToString(sum[:8])))
	return Path(dir)
}
