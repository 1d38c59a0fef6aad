package machine

import (
	"testing"
	"testing/fstest"
)

func TestContainerLimitsHold(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  Resources
	}{
		"no limits": {map[string]string{
			"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n", "sys/fs/cgroup/memory.max": "max\n",
		}, Resources{64, 8 << 30, false, 0}},
		"version 2, limited by an ancestor": {map[string]string{
			"proc/self/cgroup": "0::/pod/job\n", "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
			"sys/fs/cgroup/pod/job/memory.max": "1000\n", "sys/fs/cgroup/pod/job/memory.stat": "anon 300\nfile 600\n",
		}, Resources{3, 700, false, 1000}},
		"version 1, with its path hidden": {map[string]string{
			"proc/self/cgroup":                           "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "5000\n",
		}, Resources{1, 5000, false, 5000}},
		"a container that is nearly full": {map[string]string{
			"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "1000\n", "sys/fs/cgroup/memory.stat": "anon 700\nshmem 150\n",
		}, Resources{64, 150, true, 1000}},
		"a container with room, on a machine without": {map[string]string{
			"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "1000\n", "proc/meminfo": "MemTotal: 100 kB\nMemAvailable: 19 kB\n",
		}, Resources{64, 1000, true, 1000}},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 1 kB\nMemAvailable: 8388608 kB\n")}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := detect(root, 64); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
