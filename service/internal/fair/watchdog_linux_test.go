package fair

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// TestMain lets the test binary play a tenant or a server.
func TestMain(m *testing.M) {
	switch role, argument, _ := strings.Cut(os.Getenv("FAIR_ROLE"), " "); role {
	case "":
		os.Exit(m.Run())
	case "hog":
		memory, _ := unix.Mmap(-1, 0, 64<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
	case "pauser":
		pid, _ := strconv.Atoi(argument)
		if p, err := adopt(pid); err == nil {
			defer p.release()
			_ = p.handle.Signal(unix.SIGSTOP)
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// shell runs a script, in which $0 is the test binary, in a process group that ends with the test.
func shell(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("sh", "-c", script, os.Args[0])
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_, _ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL), cmd.Wait()
		}
	})
	return cmd
}

func newDog(t *testing.T) *watchdog {
	t.Helper()
	s, err := New("off")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s.(*watchdog)
}

func watch(t *testing.T, s Scheduler, script string, limits Limits) (Share, int) {
	t.Helper()
	pid := shell(t, script).Process.Pid
	share, err := s.Add(strconv.Itoa(pid), pid, limits)
	if err != nil {
		t.Fatal(err)
	}
	return share, pid
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

func stopped(pid int) bool { return strings.Contains(read(procDir(pid), "stat"), ") T ") }

func dead(pid int) bool {
	stat := read(procDir(pid), "stat")
	return stat == "" || strings.Contains(stat, ") Z ")
}

func children(t *testing.T, pid, n int) (found []int) {
	t.Helper()
	await(t, "the children run", func() bool {
		found = appendIDs(nil, read(procDir(pid), fmt.Sprintf("task/%d/children", pid)))
		return len(found) == n
	})
	return found
}

func TestAChargeCountsAsTheTenantsOwnTime(t *testing.T) {
	dog := newDog(t)
	share, _ := watch(t, dog, "read end", Limits{Weight: 1})
	share.Charge(time.Hour)
	await(t, "it has lost its place in the line", func() bool {
		dog.mu.Lock()
		defer dog.mu.Unlock()
		return share.(*watched).served > 60
	})
	if used := share.Usage().CPU; used < time.Hour {
		t.Errorf("it has used %v", used)
	}
}

func TestAQuotaEndsOnlyTheOffender(t *testing.T) {
	dog := newDog(t)
	const hog = `FAIR_ROLE=hog "$0"; read end`
	within, neighbour := watch(t, dog, hog, Limits{Weight: 1, Memory: 1 << 30, Tasks: 1000})
	for want, c := range map[string]struct {
		script string
		limits Limits
	}{
		"memory quota of 48 MiB": {hog, Limits{Weight: 1, Memory: 48 << 20}},
		"quota of 3 threads":     {"sleep 99 & sleep 99 & sleep 99 & wait", Limits{Weight: 1, Tasks: 3}},
	} {
		share, pid := watch(t, dog, c.script, c.limits)
		await(t, "the offender is dead", func() bool { return dead(pid) })
		if err, ok := errors.AsType[*QuotaError](share.Exceeded()); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("the reason is %v, want %q", share.Exceeded(), want)
		}
	}
	await(t, "the neighbour's child is counted", func() bool { return within.Usage().Memory > 64<<20 })
	if dead(neighbour) || within.Exceeded() != nil {
		t.Errorf("the neighbour was ended: %v", within.Exceeded())
	}
	child := children(t, neighbour, 1)[0]
	if err := within.SetLimits(Limits{Weight: 1, Memory: 1 << 20}); err != nil {
		t.Fatal(err)
	}
	await(t, "a lowered quota ends parent and child", func() bool { return dead(neighbour) && dead(child) })
}

func TestChildrenArePaidForAndPausedAndResumed(t *testing.T) {
	dog := newDog(t)
	dog.mu.Lock()
	dog.policy.cores, dog.masks = 1, nestedMasks(dog.masks[len(dog.masks)-1], 1)
	dog.mu.Unlock()
	watch(t, dog, "while :; do :; done", Limits{Weight: 100})
	share, pid := watch(t, dog, "while :; do :; done & wait", Limits{Weight: 1})
	child := children(t, pid, 1)[0]
	await(t, "the light tenant's child is paused", func() bool { return stopped(child) })
	if used := share.Usage().CPU; used < time.Millisecond {
		t.Errorf("the tenant has paid for %v", used)
	}
	dog.Close()
	await(t, "nothing is paused", func() bool { return !stopped(pid) && !stopped(child) })
}

func TestAProcessThatJoinsIsPaidForAndEnded(t *testing.T) {
	share, _ := watch(t, newDog(t), "read line", Limits{Weight: 1})
	joined := shell(t, "while :; do :; done").Process.Pid
	if err := share.Join(joined); err != nil {
		t.Fatal(err)
	}
	await(t, "the tenant pays", func() bool { return share.Usage().CPU > 50*time.Millisecond })
	share.Close()
	await(t, "it is killed", func() bool { return dead(joined) })
	if share.Join(shell(t, "read line").Process.Pid) == nil {
		t.Error("a closed share took a process")
	}
}

func TestATenantBehindASingleThreadGetsTheOtherCores(t *testing.T) {
	dog := newDog(t)
	var before, now unix.CPUSet
	_ = unix.SchedGetaffinity(0, &before)
	watch(t, dog, "while :; do :; done", Limits{Weight: MaxWeight})
	_, pid := watch(t, dog, "while :; do :; done", Limits{Weight: 1})
	await(t, "the light tenant has left one core", func() bool {
		return (dog.policy.cores == 1 && stopped(pid)) || (unix.SchedGetaffinity(pid, &now) == nil && now.Count() == dog.policy.cores-1)
	})
	dog.Close()
	if _ = unix.SchedGetaffinity(pid, &now); now != before {
		t.Errorf("it is left with %d of %d cores", now.Count(), before.Count())
	}
}

func TestATenantsBusyProcessesDivideItsWeight(t *testing.T) {
	dog := newDog(t)
	var share Share
	for _, script := range []string{"read end", "while :; do :; done", "while :; do :; done"} {
		var err error
		if share, err = dog.Add("vision", shell(t, script).Process.Pid, Limits{Weight: 6}); err != nil {
			t.Fatal(err)
		}
	}
	await(t, "each of the two has half", func() bool {
		dog.mu.Lock()
		defer dog.mu.Unlock()
		return share.(*watched).weight == 3
	})
}

func TestNothingStaysPausedAfterTheServerIsKilled(t *testing.T) {
	pid := shell(t, "read end").Process.Pid
	server := shell(t, fmt.Sprintf(`FAIR_ROLE="pauser %d" exec "$0"`, pid))
	await(t, "the tenant is paused", func() bool { return stopped(pid) })
	_ = server.Process.Kill()
	await(t, "the tenant runs again", func() bool { return !stopped(pid) })
	if dead(pid) {
		t.Error("the tenant died")
	}
}

func TestClosingAShareKillsOrphans(t *testing.T) {
	share, pid := watch(t, newDog(t), `exec 3<&0; FAIR_ROLE=hog "$0" <&3 & wait`, Limits{Weight: 1})
	child := children(t, pid, 1)[0]
	await(t, "the child is counted", func() bool { return share.Usage().Memory > 64<<20 })
	_ = unix.Kill(pid, unix.SIGKILL)
	await(t, "the parent is dead", func() bool { return dead(pid) })
	share.Close()
	await(t, "the orphan is dead", func() bool { return dead(child) })
}

func FuzzAProcessNameCannotForgeItsStat(f *testing.F) {
	f.Add("cedar-tenant")
	f.Add("x) S 1 1 1 0 0 (\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name)
		got, ok := parseStat("7 (" + name + ") R 1 7 7 0 -1 4194368 90 0 0 0 11 12 30 4 20 0 1 0\n")
		if want := (stat{ready: true, forked: true, reaped: 340 * time.Millisecond}); !ok || got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
