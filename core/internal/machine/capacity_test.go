package machine

import (
	"testing"
	"testing/fstest"
)

func TestCapacityIsWhatOneMorePieceOfWorkCouldGet(t *testing.T) {
	const meminfo = "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\nSwapFree: 1048576 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		gib   int64
	}{
		"unknown":          {nil, 0},
		"with swap":        {map[string]string{"proc/meminfo": meminfo}, 9},
		"full for a while": {map[string]string{"proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 1 kB\n"}, 4},
		"in a container":   {map[string]string{"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "2147483648\n"}, 2},
		"under ulimit -v": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/status": "VmSize: 1048576 kB\n",
			"proc/self/limits": "Max address space         4294967296           unlimited            bytes\n",
		}, 3},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := capacity(root); got != c.gib<<30 {
			t.Errorf("%s: got %d bytes, want %d GiB", name, got, c.gib)
		}
	}
}
