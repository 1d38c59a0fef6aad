package fair

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// folder stands in for a cgroup. tests/cgroups has the tests on a real kernel.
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

func TestAShortageOfTheMachineIsNotBlamedOnAQuota(t *testing.T) {
	g := &cgroup{dir: folder(t, t.TempDir(), map[string]string{"memory.events": "max 0\noom 0\noom_kill 1\n"})}
	if err := g.Exceeded(); err != nil {
		t.Error(err)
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
	for _, l := range []Limits{{}, {Weight: MaxWeight + 1}, {Weight: 1, Memory: -1}, {Weight: 1, Tasks: -1}} {
		if l.check() == nil {
			t.Errorf("%+v was accepted", l)
		}
	}
}
