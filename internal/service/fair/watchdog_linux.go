package fair

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// rest is the time between looks while no tenant is busy.
	rest = 100 * time.Millisecond
	// surveyEvery is the least time between searches for a tenant's new threads and children.
	surveyEvery = 250 * time.Millisecond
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
		s.tree.survey()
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
		timer.Reset(w.look(now, now.Sub(last)))
		last = now
	}
}

// look measures every tenant, decides the next turn, and returns how long that is.
func (w *watchdog) look(now time.Time, elapsed time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	var line []*account
	busy, all := w.inLine()
	for _, s := range w.shares {
		s.weight = float64(s.limits.Weight) / float64(max(busy[s.name], 1))
		used, ready := s.measure(now), 0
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

// watched is a Share of the watchdog, whose lock guards it.
type watched struct {
	account
	dog      *watchdog
	name     string
	tree     tree
	limits   Limits
	usage    Usage
	exceeded error

	surveyed time.Time
	// ran says that it has used CPU since the last survey, and strayed that a thread or child may have
	// slipped out of the pause or the mask that is in force.
	ran, strayed bool
	stopped      bool
	pinned       int
}

// measure returns the CPU time since the last look, and ends a tenant that is past a quota. One that
// has not run cannot have grown, so it costs only a reading of its clock.
func (s *watched) measure(now time.Time) time.Duration {
	if s.ran && now.Sub(s.surveyed) >= surveyEvery {
		s.tree.survey()
		s.surveyed, s.ran, s.strayed = now, len(s.tree.forks) > 0, true
	}
	used := s.tree.used()
	if s.usage.CPU += used; used > 0 || s.strayed {
		s.ran = s.ran || used > 0
		s.strayed = s.strayed || s.stopped
		s.checkQuotas()
	}
	return used
}

func (s *watched) checkQuotas() {
	s.usage.Memory = s.tree.memory()
	switch l := s.limits; {
	case s.exceeded != nil:
	case l.Memory > 0 && s.usage.Memory > l.Memory:
		s.exceeded = &QuotaError{"memory", l.Memory}
	case l.Tasks > 0 && s.tree.tasks() > l.Tasks:
		s.exceeded = &QuotaError{"tasks", int64(l.Tasks)}
	default:
		return
	}
	s.tree.kill()
}

func (s *watched) enforce() {
	if s.cores == 0 {
		if !s.stopped || s.strayed {
			s.tree.signal(unix.SIGSTOP)
		}
		s.stopped = true
		return
	}
	if s.cores != s.pinned || s.strayed {
		s.tree.pin(&s.dog.masks[s.cores])
	}
	if s.stopped {
		s.tree.signal(unix.SIGCONT)
	}
	s.pinned, s.stopped, s.strayed = s.cores, false, false
}

func (s *watched) SetLimits(l Limits) error {
	if err := l.check(); err != nil {
		return err
	}
	s.dog.mu.Lock()
	defer s.dog.mu.Unlock()
	s.limits = l
	s.checkQuotas()
	return nil
}

func (s *watched) Usage() Usage {
	s.dog.mu.Lock()
	defer s.dog.mu.Unlock()
	return s.usage
}

func (s *watched) Exceeded() error {
	s.dog.mu.Lock()
	defer s.dog.mu.Unlock()
	return s.exceeded
}

func (s *watched) Close() {
	s.dog.mu.Lock()
	defer s.dog.mu.Unlock()
	s.tree.kill()
	s.tree.release()
	s.usage.Memory = 0
	s.dog.shares = slices.DeleteFunc(s.dog.shares, func(other *watched) bool { return other == s })
}
