package cache

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// The disk tier's layout, below the user's folder:
//
//	cedar-v2/usage                 bytes in use, which a process updates under a lock when it lengthens a slab
//	cedar-v2/PARTITION/label       what the partition holds; its time is that of the last use
//	cedar-v2/PARTITION/NAME.slab   frames, end to end
//	cedar-v2/PARTITION/NAME.index  a record for each of them
//
// A slab has one writer, which only appends, and writes each record after its frame. Nothing is synced: what
// a crash tears fails its checksum. Names sort by age, and of two records for one key the later counts.
const (
	rootName    = "cedar-v2"
	labelName   = "label"
	slabSuffix  = ".slab"
	indexSuffix = ".index"
)

// entryMemory is about what the maps take for each entry on disk.
const entryMemory = 128

type diskTier struct {
	dir, root string
	limit     int64
	log       *slog.Logger
	opened    time.Time

	budget      op.Budget
	entries     atomic.Int64 // that the partitions know of
	mostEntries int64

	aside    atomic.Int64 // bytes below the limit that only a preferred partition may take
	failed   atomic.Bool
	tidied   sync.Once
	warnOnce sync.Once

	mu         sync.Mutex
	partitions map[string]*diskPartition
}

func openDiskTier(cfg Config) (*diskTier, error) {
	d := &diskTier{
		dir: cfg.Dir, root: filepath.Join(cfg.Dir, rootName), limit: cfg.Disk, log: cfg.Log, opened: time.Now(),
		budget: cfg.Budget, mostEntries: cfg.DiskIndex / entryMemory, partitions: map[string]*diskPartition{},
	}
	used, err := currentUsage(d.dir)
	if err != nil || d.limit > 0 {
		return d, err
	}
	free, err := freeSpace(d.root)
	d.limit = (free + used) / 2
	return d, err
}

func (d *diskTier) hasRoom() bool { return !d.failed.Load() && d.entries.Load() < d.mostEntries }

func (d *diskTier) countEntries(n int64) {
	d.entries.Add(n)
	d.budget.Charge(n * entryMemory)
}

func (d *diskTier) partition(name, label string) *diskPartition {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.partitions[name] == nil {
		d.partitions[name] = openDiskPartition(d, name, label)
	}
	return d.partitions[name]
}

// setAside keeps so many bytes for a partition from the others.
func (d *diskTier) setAside(preferred *diskPartition, bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.aside.Store(bytes)
	for _, p := range d.partitions {
		p.preferred.Store(p == preferred)
		p.full.Store(false)
	}
}

// errFull is the error for a write past the tier's limit.
var errFull = errors.New("the cache is full")

// failedToWrite closes the tier to further writes.
func (d *diskTier) failedToWrite(err error) {
	// A file that is missing means that the cache was cleared meanwhile, which leaves room.
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if !d.failed.Swap(true) {
		d.log.Warn("cannot write to the disk cache, so it keeps no more samples", "dir", d.root, "error", err)
	}
}

func (d *diskTier) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.partitions {
		p.close()
	}
	d.countEntries(-d.entries.Load())
}
