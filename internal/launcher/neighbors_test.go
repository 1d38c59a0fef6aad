package launcher

import (
	"fmt"
	"testing"
	"testing/fstest"
)

// host is a /proc with a launcher, process 10, and its 8 ranks, 100 to 107. Wrapped puts a shell around each.
func host(launcherCores string, wrapped bool, cores func(rank int) string) fstest.MapFS {
	proc := fstest.MapFS{"meminfo": {}}
	add := func(id, parent int, name, cores, environ string) {
		status := fmt.Sprintf("Name:\t%s\nState:\tS (sleeping)\nPPid:\t%d\nCpus_allowed_list:\t%s\n", name, parent, cores)
		proc[fmt.Sprint(id, "/status")] = &fstest.MapFile{Data: []byte(status)}
		proc[fmt.Sprint(id, "/environ")] = &fstest.MapFile{Data: []byte(environ)}
	}
	add(1, 0, "init", "0-127", "")
	add(10, 1, "launcher", launcherCores, "HOME=/\x00")
	add(11, 10, "monitor", launcherCores, "")
	for rank := range 8 {
		parent, environ := 10, fmt.Sprintf("HOME=/\x00SLURM_PROCID=%d\x00", rank)
		if wrapped {
			parent = 50 + rank
			add(parent, 10, "sh", cores(rank), environ)
		}
		add(100+rank, parent, "python", cores(rank), environ)
	}
	return proc
}

func TestOnlyRanksOnTheSameCoresDivideThem(t *testing.T) {
	blocks := func(ranks int) func(int) string {
		return func(rank int) string {
			first := rank / ranks * ranks * 16
			return fmt.Sprintf("%d-%d", first, first+ranks*16-1)
		}
	}
	for _, c := range []struct {
		name, launcher string
		cores          func(int) string
		onCores        int
	}{
		{"unpinned", "0-127", blocks(8), 8},
		{"16 cores each", "0-127", blocks(1), 1},
		{"a socket for every four", "0-127", blocks(4), 4},
		{"one cpuset for the launcher and all", "0-15", func(int) string { return "0-15" }, 8},
		{"one cpuset for the ranks", "0-127", func(int) string { return "0-15" }, 8},
	} {
		for _, wrapped := range []bool{false, true} {
			for _, local := range []int{8, 0} {
				got := FindNeighbors(host(c.launcher, wrapped, c.cores), 105, Layout{WorldSize: 64, LocalRanks: local})
				if want := (Neighbors{8, c.onCores}); got != want {
					t.Errorf("%s, wrapped %v, %d local ranks: got %v, want %v", c.name, wrapped, local, got, want)
				}
			}
		}
	}
}

func TestTheLaunchersCountHoldsBeforeTheOtherRanksHaveStarted(t *testing.T) {
	proc := host("0-15", false, func(int) string { return "0-15" })
	for id := 101; id < 108; id++ {
		delete(proc, fmt.Sprint(id, "/status"))
	}
	for local, want := range map[int]Neighbors{8: {8, 8}, 0: {1, 1}} {
		for _, proc := range []fstest.MapFS{proc, {}} {
			if got := FindNeighbors(proc, 100, Layout{WorldSize: 64, LocalRanks: local}); got != want {
				t.Errorf("%d local ranks: got %v, want %v", local, got, want)
			}
		}
	}
}
