//go:build cgroups

package cgroups_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain can also be a plugin that takes 100 MiB, or one's child that leaves its process group, and so
// outlives a killed server.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "greedy":
		must(syscall.Mmap(-1, 0, 100<<20, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE))
	case "orphan":
		check(syscall.Setpgid(0, 0))
	default:
		m.Run()
		return
	}
	time.Sleep(time.Hour)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	t.Logf("%s is %.3g, against %.3g", what, got, want)
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("that is more than %v%% apart", 100*tolerance)
	}
}

func TestCgroupsComeAndGoWithTenants(t *testing.T) {
	s := newServer(t, map[string]object{"a": {"quota": object{"memory": "256MiB", "threads": 300}}, "b": {}})
	s.start()
	expect(t, "the server's cgroup", cgroupOf(s.command.Process.Pid), s.cgroup+"/server")
	s.run("a", faults, pass).succeeds(t)
	s.run("b", faults, pass).succeeds(t)
	dir := s.processCgroup("a")
	pid := filepath.Base(dir)
	expect(t, "the tenant's process", read(dir, "cgroup.procs"), pid)
	expect(t, "memory.max", read(dir, "memory.max"), strconv.Itoa(256<<20))
	expect(t, "memory.swap.max", read(dir, "memory.swap.max"), "0")
	expect(t, "pids.max", read(dir, "pids.max"), "300")

	expectNear(t, "the tenant's memory", s.metric("a", "memory_bytes"), 1024*field(read("/proc", pid, "status"), "RssAnon:"), 0.2)

	s.configure(map[string]object{"a": {"quota": object{"memory": "256MiB", "threads": 200}}})
	waitFor(t, "the new quota", func() bool { return read(dir, "pids.max") == "200" })
	waitFor(t, "the removed tenant's cgroup to go", func() bool { return !exists(s.tenantCgroup("b")) })

	check(s.command.Process.Signal(syscall.SIGTERM))
	check(s.command.Wait())
	expect(t, "that a stopped server left a tenant's cgroup", exists(s.tenantCgroup("a")), false)
}

// cpuOf is the time that the kernel shows for a tenant's process, outside any cgroup's figures.
func (s *server) cpuOf(tenant string) float64 {
	_, stat, _ := strings.Cut(read("/proc", filepath.Base(s.processCgroup(tenant)), "stat"), ") ")
	words := strings.Fields(stat)
	if len(words) == 0 {
		return 0
	}
	return float64(must(strconv.Atoi(words[11]))+must(strconv.Atoi(words[12]))) / 100
}

// cores is what each of two tenants uses over some seconds.
func (s *server) cores(a, b string) (float64, float64) {
	began, usedA, usedB := time.Now(), s.cpuOf(a), s.cpuOf(b)
	time.Sleep(4 * time.Second)
	seconds := time.Since(began).Seconds()
	return (s.cpuOf(a) - usedA) / seconds, (s.cpuOf(b) - usedB) / seconds
}

func TestWeightsDivideTheCPUAndACapHoldsIt(t *testing.T) {
	s := newServer(t, map[string]object{"a": {"weight": 1}, "b": {"weight": 3}})
	s.start("taskset", "-c", "0")
	other := s.spinning("a", "b")[1]
	weight := func(tenant string) float64 {
		return must(strconv.ParseFloat(read(s.tenantCgroup(tenant), "cpu.weight"), 64))
	}
	expectNear(t, "the larger cpu.weight", weight("b"), 10000, 0.05)
	a, b := s.cores("a", "b")
	expectNear(t, "the ratio at weights of 1 and 3", b/a, 3, 0.15)
	expectNear(t, "the tenant's CPU time", s.metric("b", "cpu_seconds_total"), s.cpuOf("b"), 0.25)

	s.configure(map[string]object{"a": {"weight": 6000}, "b": {"weight": 3000}})
	waitFor(t, "the new weights", func() bool { return weight("a") > weight("b") })
	expectNear(t, "the larger cpu.weight", weight("a"), 10000, 0.05)
	a, b = s.cores("a", "b")
	expectNear(t, "the ratio at weights of 6000 and 3000", a/b, 2, 0.15)

	other.stop()
	waitFor(t, "a tenant to get what the other leaves", func() bool {
		a, b = s.cores("a", "b")
		return a > 20*b
	})

	// As systemd's CPUQuota does.
	write(s.cgroup, "cpu.max", "20000 100000")
	a, _ = s.cores("a", "b")
	if a > 0.22 || field(read(s.cgroup, "cpu.stat"), "nr_throttled") == 0 {
		t.Errorf("under a cap of 0.2 cores on the server, a tenant gets %.2f", a)
	}
}

func TestPassingTheMemoryQuotaEndsOnlyThatTenant(t *testing.T) {
	s := newServer(t, map[string]object{"calm": {}, "small": {"quota": object{"memory": "64MiB"}}})
	s.start()
	s.run("calm", faults, pass).succeeds(t)
	before := s.processCgroup("calm")
	s.run("small", wasm("fill.wasm", "64MiB"), pass).failsWith(t, "memory quota of 64 MiB", "plugins held: guest ")
	if field(read(s.cgroup, "memory.events"), "oom_kill") == 0 {
		t.Error("the kernel killed nothing")
	}
	s.run("calm", faults, pass).succeeds(t)
	expect(t, "the other tenant's process", s.processCgroup("calm"), before)
	s.run("small", faults, pass).succeeds(t)
}

func TestAPluginsMemoryCounts(t *testing.T) {
	tenant := installed(bin + "/cgroups.test greedy")
	tenant["quota"] = object{"memory": "64MiB"}
	s := newServer(t, map[string]object{"a": tenant})
	s.start()
	s.run("a", script, pass)
	s.audited("memory quota of 64 MiB", 1)
	s.audited("plugins held: guest ", 1)
}

func TestTheThreadQuota(t *testing.T) {
	forking := installed("while sleep 600 & do :; done")
	forking["quota"] = object{"threads": 40}
	s := newServer(t, map[string]object{"forking": forking, "tiny": {"quota": object{"threads": 2}}})
	s.start()
	s.run("forking", script, pass).failsWith(t, "fork")
	expect(t, "the most threads", read(s.processCgroup("forking"), "pids.peak"), "40")
	s.run("tiny", faults, pass).failsWith(t, "quota of 2 threads")
}

func TestTheNextServerClearsUpAfterAKilledOne(t *testing.T) {
	s := newServer(t, map[string]object{"a": installed(bin + "/cgroups.test orphan & wait")})
	s.first = filepath.Join(delegated, "tests")
	s.config["cgroup"] = s.cgroup
	s.save()
	s.start()
	client := s.run("a", script, pass)
	var orphan string
	waitFor(t, "a process that has left its plugin's group", func() bool {
		for pid := range strings.FieldsSeq(read(s.processCgroup("a"), "cgroup.procs")) {
			if group, _ := syscall.Getpgid(must(strconv.Atoi(pid))); strconv.Itoa(group) == pid && read("/proc", pid, "comm") == "cgroups.test" {
				orphan = pid
			}
		}
		return orphan != ""
	})

	second := newServer(t, map[string]object{"a": {}})
	second.config["cgroup"] = s.cgroup
	second.save()
	if refusal := second.tryStart(); !strings.Contains(refusal, "another server") {
		t.Errorf("a second server in the cgroup got %q", refusal)
	}

	check(s.command.Process.Kill())
	client.stop()
	expect(t, "that the orphan lives", exists("/proc", orphan), true)
	s.start()
	expect(t, "that the tenant's cgroup is left", exists(s.tenantCgroup("a")), false)
	waitFor(t, "the orphan to go", func() bool { return !exists("/proc", orphan) })
	s.run("a", faults, pass).succeeds(t)
}

func TestACgroupThatIsNotTheServersOwn(t *testing.T) {
	s := newServer(t, map[string]object{"a": {}})
	s.first = filepath.Join(delegated, "tests")
	s.start()
	expect(t, "that a shared cgroup was divided", exists(s.first, "tenants"), false)

	s = newServer(t, map[string]object{"a": {}})
	s.first = filepath.Join(delegated, "tests")
	s.config["cgroup"] = s.first
	s.save()
	if refusal := s.tryStart(); !strings.Contains(refusal, "Delegate=yes") {
		t.Errorf("a server that was told to divide a shared cgroup got %q", refusal)
	}
	expect(t, "that a refused cgroup was divided", exists(s.first, "tenants"), false)

	// To move a process takes the right to write in a cgroup above both places.
	s.config["cgroup"] = s.cgroup
	s.save()
	check(os.Chmod(delegated+"/cgroup.procs", 0o444))
	defer func() { check(os.Chmod(delegated+"/cgroup.procs", 0o644)) }()
	if refusal := s.tryStart(); os.Geteuid() != 0 && !strings.Contains(refusal, "Delegate=yes") {
		t.Errorf("a server that cannot move processes to its cgroup got %q", refusal)
	}
}

// TestUnit needs root, and the guest in which deploy/cedar-engine.service is installed.
func TestUnit(t *testing.T) {
	systemctl := func(arguments ...string) string {
		t.Helper()
		out, err := exec.Command("systemctl", append(arguments, "cedar-engine")...).CombinedOutput()
		if err != nil {
			t.Fatalf("systemctl %v: %v: %s", arguments, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	s := &server{
		t: t, file: "/etc/cedar-engine/server.yaml", data: "/srv/data", state: "/var/lib/cedar-engine", config: object{},
		address: "127.0.0.1:7070", cgroup: "/sys/fs/cgroup/system.slice/cedar-engine.service",
	}
	check(os.MkdirAll(filepath.Dir(s.file), 0o755))
	check(os.MkdirAll(s.data, 0o755))
	s.configure(map[string]object{"a": {"quota": object{"memory": "64MiB"}}})
	systemctl("start")
	s.audited(`"sharing":"cgroups"`, 1)
	pid := systemctl("show", "--value", "--property=MainPID")
	expect(t, "the server's user", field(read("/proc", pid, "status"), "Uid:"), 900)

	greedy := s.run("a", wasm("fill.wasm", "64MiB"), pass)
	s.audited("memory quota of 64 MiB", 1)
	greedy.stop()
	systemctl("reload")
	s.audited(`"cause":"signal"`, 1)
	s.run("a", faults, pass).succeeds(t)
	expect(t, "the server's process", systemctl("show", "--value", "--property=MainPID"), pid)

	check(syscall.Kill(must(strconv.Atoi(pid)), syscall.SIGKILL))
	s.audited(`"sharing":"cgroups"`, 2)
	expect(t, "that the tenant's cgroup is left", exists(s.tenantCgroup("a")), false)
	s.run("a", faults, pass).succeeds(t)

	systemctl("stop")
	expect(t, "the result", systemctl("show", "--value", "--property=Result"), "success")
	expect(t, "that the service's cgroup is left", exists(s.cgroup), false)
}
