// Package machine finds how much CPU and memory this process may use, inside a container too.
package machine

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
)

// assumedMemory stands in where the system does not say how much is available.
const assumedMemory = 4 << 30

// Resources are what the process may use.
type Resources struct {
	CPUs   int
	Memory int64 // available now
	// Low means that under a fifth of the machine's memory is available, or of a cgroup's limit.
	Low bool

	limit int64 // the lowest of the cgroups, or 0
}

// Detect reads the CPU affinity, the free memory and the limits of cgroups of either version.
func Detect() Resources { return detect(os.DirFS("/"), runtime.NumCPU()) }

// LowOnMemory reports whether the rest of the memory should be left to those who cannot do without.
func LowOnMemory() bool { return Detect().Low }

func isLow(available, total int64) bool { return available < total/5 }

func detect(root fs.FS, cpus int) Resources {
	r := Resources{CPUs: cpus, Memory: assumedMemory}
	if kib, ok := keyed(root, "proc/meminfo", "MemAvailable:"); ok {
		total, _ := keyed(root, "proc/meminfo", "MemTotal:")
		r.Memory, r.Low = kib<<10, isLow(kib, total)
	}
	for line := range strings.Lines(text(root, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		// Any ancestor's limit binds too. In a container only the top of the path may be visible.
		for group := path.Join("/", parts[2]); ; group = path.Dir(group) {
			r.limitTo(root, path.Join("sys/fs/cgroup", parts[1], group))
			if group == "/" {
				break
			}
		}
	}
	return r
}

func (r *Resources) limitTo(root fs.FS, dir string) {
	read := func(name string) string { return text(root, path.Join(dir, name)) }
	if words := strings.Fields(read("cpu.max") + read("cpu.cfs_quota_us") + read("cpu.cfs_period_us")); len(words) == 2 {
		quota, limited := number(words[0])
		if period, ok := number(words[1]); ok && limited && quota > 0 && period > 0 {
			r.CPUs = min(r.CPUs, int((quota+period-1)/period))
		}
	}
	if limit, ok := number(read("memory.max") + read("memory.limit_in_bytes")); ok {
		// The page cache gives way, so only what cannot be dropped counts as used.
		var used int64
		for _, key := range []string{"anon", "total_rss", "shmem"} {
			n, _ := keyed(root, path.Join(dir, "memory.stat"), key)
			used += n
		}
		r.Memory = min(r.Memory, max(limit-used, 0))
		r.limit = min(cmp.Or(r.limit, limit), limit)
		r.Low = r.Low || isLow(limit-used, limit)
	}
}

func text(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name) // A file that is missing sets no limit.
	return string(data)
}

func number(s string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
	return n, err == nil
}

func keyed(root fs.FS, name, key string) (int64, bool) {
	for line := range strings.Lines(text(root, name)) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == key {
			return number(words[1])
		}
	}
	return 0, false
}
