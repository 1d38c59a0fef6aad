package fair

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// rest is the time between looks while no tenant is busy.
	rest = 100 * time.Millisecond
	// idle is the demand, in cores, under which a tenant is left out of the line.
	idle = 0.02
)

// watchdog enforces the policy with signals and CPU affinity, which a process may use on any other of
// its user. Nice values and SCHED_IDLE will not do: without privilege they cannot be taken back.
type watchdog struct {
	// masks[n] is where a tenant with n cores may run. Each holds the one before, so that the cores
	// that a narrowed tenant leaves are free of all who stand behind it too.
	masks []unix.CPUSet
	stop  chan struct{}

	mu     sync.Mutex
	policy policy
	shares []*watched
	closed bool
}

func newWatchdog() (Scheduler, error) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return nil, fmt.Errorf("cannot find tenants' child processes: %w; mount /proc on a kernel with CONFIG_PROC_CHILDREN, or delegate a cgroup", err)
	}
	var all unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil {
		return nil, fmt.Errorf("cannot list this process's CPUs: %w", err)
	}
	// GOMAXPROCS follows a container's CPU limit, which the affinity does not show.
	cores := min(all.Count(), runtime.GOMAXPROCS(0))
	w := &watchdog{masks: nestedMasks(all, cores), stop: make(chan struct{}), policy: policy{cores: cores}}
	go w.run()
	return w, nil
}

func nestedMasks(all unix.CPUSet, cores int) []unix.CPUSet {
	masks := make([]unix.CPUSet, 1, cores+1)
	for cpu := 0; len(masks) < cores; cpu++ {
		if all.IsSet(cpu) {
			wider := masks[len(masks)-1]
			wider.Set(cpu)
			masks = append(masks, wider)
		}
	}
	return append(masks, all)
}

func (w *watchdog) Method() string { return "watchdog" }

func (w *watchdog) Add(name string, pid int, limits Limits) (Share, error) {
	if err := limits.check(); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errors.New("the scheduler is closed")
	}
	root, err := adopt(pid)
	if err != nil {
		return nil, fmt.Errorf("cannot watch the process of %s: %w", name, err)
	}
	s := &watched{dog: w, name: name, tree: tree{processes: []*process{root}}, limits: limits, pinned: w.policy.cores}
	s.account = account{served: w.policy.front, cores: w.policy.cores}
	s.usage.Memory = s.tree.memory()
	w.shares = append(w.shares, s)
	return s, nil
}

func (w *watchdog) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.closed = true
	close(w.stop)
	for _, s := range w.shares {
		s.tree.rescan()
		s.tree.pin(&w.masks[w.policy.cores])
		s.tree.release()
	}
	w.shares = nil
}

func (w *watchdog) run() {
	timer := time.NewTimer(rest)
	defer timer.Stop()
	for last := time.Now(); ; {
		select {
		case <-w.stop:
			return
		case <-timer.C:
		}
		now := time.Now()
		timer.Reset(w.tick(now, now.Sub(last)))
		last = now
	}
}

// tick measures every tenant, decides the next turn, and returns how long that is.
func (w *watchdog) tick(now time.Time, elapsed time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	var line []*account
	busy, all := w.inLine()
	for _, s := range w.shares {
		s.weight = float64(s.limits.Weight) / float64(max(busy[s.name], 1))
		used, ready := s.measure(now)+s.pay(elapsed), 0
		if all > 1 && s.cores > 0 && (used > 0 || s.demand >= idle) {
			ready = s.tree.ready(w.policy.cores + 1)
		}
		if w.policy.observe(&s.account, elapsed, used, ready); s.demand >= idle {
			line = append(line, &s.account)
		} else {
			s.cores = w.policy.cores
		}
	}
	w.policy.assign(line)
	// Pausing comes first, since those who are resumed may take the core from the watchdog.
	for _, pausing := range []bool{true, false} {
		for _, s := range w.shares {
			if (s.cores == 0) == pausing {
				s.enforce()
			}
		}
	}
	if len(line) == 0 {
		return rest
	}
	return turn
}

// inLine counts the processes that are not idle.
func (w *watchdog) inLine() (byName map[string]int, all int) {
	byName = map[string]int{}
	for _, s := range w.shares {
		if s.demand >= idle {
			byName[s.name]++
			all++
		}
	}
	return byName, all
}
