package fair

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// tree is a process and its descendants. One that is orphaned stays in it, if it was seen before.
type tree struct {
	processes []*process
	// forks were seen once without a program of their own. Until it has one, a child shows all of its
	// parent's memory as its own, so it is counted only if it is still there at the next survey.
	forks []int
	// total is the sum of the processes' CPU times when they were last read.
	total time.Duration
}

// rescan finds the processes and threads that have come and gone.
func (t *tree) rescan() {
	t.processes = slices.DeleteFunc(t.processes, func(p *process) bool {
		gone := p.gone()
		if gone {
			p.release()
		}
		return gone
	})
	seen := t.forks
	t.forks = nil
	for i := 0; i < len(t.processes); i++ {
		for _, pid := range t.processes[i].rescan() {
			if slices.ContainsFunc(t.processes, func(p *process) bool { return p.handle.Pid == pid }) {
				continue
			}
			if s, _ := parseStat(readProc(procDir(pid) + "/stat")); s.forked && !slices.Contains(seen, pid) {
				t.forks = append(t.forks, pid)
			} else if child, err := adopt(pid); err == nil {
				t.processes = append(t.processes, child)
			}
		}
	}
}

// used is the CPU time since the last call. A child's time passes to the parent that waits for it, so
// even one that no survey saw is paid for.
func (t *tree) used() time.Duration {
	before := t.total
	t.total = 0
	for _, p := range t.processes {
		t.total += p.cpu()
	}
	return max(t.total-before, 0)
}

func (t *tree) ready(enough int) (n int) {
	for _, p := range t.processes {
		n += p.ready(enough - n)
	}
	return n
}

func (t *tree) tasks() int {
	n := len(t.forks)
	for _, p := range t.processes {
		n += len(p.threads)
	}
	return n
}

// memory counts shared memory once, since what a plugin maps is also mapped by its host.
func (t *tree) memory() int64 {
	var sum, mostShared int64
	for _, p := range t.processes {
		private, shared := p.memory()
		sum, mostShared = sum+private, max(mostShared, shared)
	}
	return sum + mostShared
}

func (t *tree) signal(s unix.Signal) {
	for _, p := range t.processes {
		_ = p.handle.Signal(s) // It fails only for one that has exited.
	}
}

func (t *tree) pin(cpus *unix.CPUSet) {
	for _, p := range t.processes {
		for _, thread := range p.threads {
			// The list may be a survey old. Signal 0 checks that the id is still that of this process's thread.
			if unix.Tgkill(p.handle.Pid, thread, 0) == nil {
				_ = unix.SchedSetaffinity(thread, cpus)
			}
		}
	}
}

// kill first stops every process that it can find, so that none starts another meanwhile.
func (t *tree) kill() {
	const mostRounds = 20
	for round, known := 0, -1; round < mostRounds && (known != len(t.processes) || len(t.forks) > 0); round++ {
		known = len(t.processes)
		t.signal(unix.SIGSTOP)
		t.rescan()
	}
	t.signal(unix.SIGKILL)
}

func (t *tree) release() {
	for _, p := range t.processes {
		p.release()
	}
	t.processes = nil
}
