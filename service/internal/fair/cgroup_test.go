package fair

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// folder stands in for a cgroup. It shows what is written and read, but not what a kernel makes of it.
func folder(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		if err := write(dir, name, text); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func expectFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, want := range files {
		if got := read(dir, name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func addToCgroup(t *testing.T, limits Limits) (share Share, root string) {
	t.Helper()
	root = folder(t, t.TempDir(), map[string]string{"cgroup.controllers": "cpuset cpu io memory pids\n", "cgroup.procs": strconv.Itoa(os.Getpid()) + "\n"})
	s, err := New(root)
	if err != nil {
		t.Fatal(err)
	}
	if share, err = s.Add("vision", 4321, limits); err != nil {
		t.Fatal(err)
	}
	return share, root
}

func TestCgroupsGetTheLimits(t *testing.T) {
	share, root := addToCgroup(t, Limits{Weight: 3, Memory: 1 << 30, Tasks: 500})
	expectFiles(t, root, map[string]string{
		"server/cgroup.procs":                    strconv.Itoa(os.Getpid()),
		"cgroup.subtree_control":                 "+cpu +memory +pids",
		"tenants/cgroup.subtree_control":         "+cpu +memory +pids",
		"tenants/_vision/cgroup.subtree_control": "+memory +pids",
	})
	dir := filepath.Join(root, "tenants/_vision/4321")
	expectFiles(t, dir, map[string]string{
		"cgroup.procs": "4321", "../cpu.weight": "9999", "memory.max": "1073741824", "pids.max": "500", "memory.oom.group": "1", "memory.swap.max": "0",
	})
	if err := share.SetLimits(Limits{Weight: 7}); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, dir, map[string]string{"../cpu.weight": "9996", "memory.max": "max", "pids.max": "max"})
	if err := share.Join(4322); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, dir, map[string]string{"cgroup.procs": "4322"})

	folder(t, dir, map[string]string{"cpu.stat": "usage_usec 2500000\nuser_usec 7\n", "memory.stat": "anon_thp 9\nanon 1000\nfile 50000\nshmem 24\n"})
	if got, want := share.Usage(), (Usage{2500 * time.Millisecond, 1024}); got != want {
		t.Errorf("the usage is %v, want %v", got, want)
	}
	share.Close()
	expectFiles(t, dir, map[string]string{"cgroup.kill": "1"})
	if got, want := share.Usage(), (Usage{CPU: 2500 * time.Millisecond}); got != want {
		t.Errorf("after closing, the usage is %v, want %v", got, want)
	}
}

func TestAChargeLowersACgroupsWeightInProportion(t *testing.T) {
	root := folder(t, t.TempDir(), map[string]string{"cgroup.controllers": "cpu memory pids\n"})
	s, _ := New(root)
	relayed, _ := s.Add("relayed", 1, Limits{Weight: 1})
	_, _ = s.Add("local", 2, Limits{Weight: 2})
	for second := 1; second <= 20; second++ {
		folder(t, filepath.Join(root, "tenants/_relayed/1"), map[string]string{"cpu.stat": "usage_usec " + strconv.Itoa(750_000*second) + "\n"})
		relayed.Charge(250 * time.Millisecond)
	}
	expectFiles(t, root, map[string]string{"tenants/_relayed/cpu.weight": "3750", "tenants/_local/cpu.weight": "10000"})
	if used := relayed.Usage().CPU; used != 20*time.Second {
		t.Errorf("it has used %v", used)
	}
}

func TestCgroupsNameTheQuotaThatEndedATenant(t *testing.T) {
	for _, c := range []struct{ file, events, quota string }{
		{"memory.events", "max 12\noom 1\noom_kill 2\n", "memory"},
		{"memory.events", "max 12\noom 0\noom_kill 0\n", ""},
		{"memory.events", "max 0\noom 0\noom_kill 1\n", ""},
		{"pids.events", "max 3\n", "tasks"},
	} {
		share, root := addToCgroup(t, Limits{Weight: 1, Memory: 1 << 30, Tasks: 500})
		folder(t, filepath.Join(root, "tenants/_vision/4321"), map[string]string{c.file: c.events})
		share.Close()
		var got string
		if quota, ok := errors.AsType[*QuotaError](share.Exceeded()); ok {
			got = quota.Quota
		}
		if got != c.quota {
			t.Errorf("%q blames the quota %q, want %q", c.events, got, c.quota)
		}
	}
}

func TestACgroupWithoutControllersIsRefusedUntouched(t *testing.T) {
	root := folder(t, t.TempDir(), map[string]string{"cgroup.controllers": "cpuset hugetlb pids\n"})
	if _, err := New(root); err == nil || !strings.Contains(err.Error(), "Delegate=yes") {
		t.Errorf("got %v", err)
	}
	if entries, _ := os.ReadDir(root); len(entries) != 1 {
		t.Errorf("it now holds %v", entries)
	}
}

func TestBadLimitsAreRefused(t *testing.T) {
	share, _ := addToCgroup(t, Limits{Weight: 1})
	for _, l := range []Limits{{}, {Weight: MaxWeight + 1}, {Weight: 1, Memory: -1}, {Weight: 1, Tasks: -1}} {
		if share.SetLimits(l) == nil {
			t.Errorf("%+v was accepted", l)
		}
	}
}
