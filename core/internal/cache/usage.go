package cache

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

// usageName is the file with the count of bytes in use, and its XXH64.
const usageName = "usage"

func freeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // The types differ between systems.
}

func readUsage(dir string) (used int64, valid bool) {
	data, _ := os.ReadFile(filepath.Join(dir, rootName, usageName)) // A missing count is not valid.
	if len(data) != 16 || binary.LittleEndian.Uint64(data[8:]) != xxhash.Sum64(data[:8]) {
		return 0, false
	}
	return int64(binary.LittleEndian.Uint64(data)), true
}

// currentUsage writes nothing if the count is valid, so that a cache which is read-only still serves.
func currentUsage(dir string) (used int64, err error) {
	used, valid := readUsage(dir)
	if valid {
		return used, nil
	}
	err = updateUsage(dir, func(counted int64) int64 {
		used = counted
		return counted
	})
	return used, err
}

// updateUsage replaces the count of bytes in use, while no other process can.
func updateUsage(dir string, update func(used int64) int64) error {
	file, err := filelock.Lock(filepath.Join(dir, rootName, usageName), 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	used, valid := readUsage(dir)
	if !valid {
		used = total(partitions(dir))
		if err := file.Truncate(0); err != nil {
			return err
		}
	}
	data := binary.LittleEndian.AppendUint64(nil, uint64(max(update(used), 0)))
	_, err = file.WriteAt(binary.LittleEndian.AppendUint64(data, xxhash.Sum64(data)), 0)
	return err
}

// take counts from needed to wanted more bytes for a partition, if use can take them up. It does so
// in the same turn, so that a count of the files never misses them.
func (d *diskTier) take(p *diskPartition, needed, wanted int64, use func(bytes int64) error) (err error) {
	limit := p.limit()
	usageErr := updateUsage(d.dir, func(used int64) int64 {
		if used+needed > limit {
			d.tidied.Do(func() { used = d.tidy(p.name) })
		}
		bytes := min(wanted, limit-used)
		if bytes < needed {
			err = errFull
		} else if err = use(bytes); err == nil {
			used += bytes
		}
		return used
	})
	return errors.Join(err, usageErr)
}

// tidy recounts, which forgets files removed by hand, and makes room for one partition by removing
// others, the longest unused first. It spares those used since this process opened the tier.
func (d *diskTier) tidy(keep string) (used int64) {
	all := partitions(d.dir)
	used = total(all)
	for _, e := range slices.Backward(all) {
		if e.path != filepath.Join(d.root, keep) && e.LastUsed.Before(d.opened) && used > d.limit/2 && os.RemoveAll(e.path) == nil {
			used -= e.Bytes
		}
	}
	return used
}
