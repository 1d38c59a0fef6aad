package fair

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// surveyEvery is the least time between searches for a tenant's new threads and children.
const surveyEvery = 250 * time.Millisecond

// watched is a Share of the watchdog, whose lock guards it.
type watched struct {
	account
	dog      *watchdog
	name     string
	tree     tree
	limits   Limits
	usage    Usage
	exceeded error
	// owed is what has been charged, and is yet to count in a turn.
	owed time.Duration

	surveyed time.Time
	// ran says that it has used CPU since the last survey, and stirred that the last look found a change.
	ran, stirred bool
	stopped      bool
	// pinned is the mask in force, or 0 if a thread or child may have been missed.
	pinned int
}

// measure returns the CPU time since the last look, and ends a tenant that is past a quota. One that
// has not run cannot have grown, so it costs only a reading of its clock.
func (s *watched) measure(now time.Time) time.Duration {
	due := s.ran && now.Sub(s.surveyed) >= surveyEvery
	if due {
		s.tree.rescan()
		s.surveyed, s.ran, s.pinned = now, len(s.tree.forks) > 0, 0
	}
	used := s.tree.used()
	s.usage.CPU += used
	s.ran = s.ran || used > 0
	if s.stirred = due || used > 0; s.stirred {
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
		if !s.stopped || s.stirred {
			s.tree.signal(unix.SIGSTOP)
		}
		s.stopped = true
		return
	}
	if s.cores != s.pinned {
		s.tree.pin(&s.dog.masks[s.cores])
	}
	if s.stopped {
		s.tree.signal(unix.SIGCONT)
	}
	s.pinned, s.stopped = s.cores, false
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

func (s *watched) Join(pid int) error {
	s.dog.mu.Lock()
	defer s.dog.mu.Unlock()
	if !slices.Contains(s.dog.shares, s) {
		return errClosed
	}
	p, err := adopt(pid)
	if err != nil {
		return err
	}
	s.tree.processes = append(s.tree.processes, p)
	s.ran, s.pinned = true, 0
	return nil
}

func (s *watched) Charge(cpu time.Duration) {
	s.dog.mu.Lock()
	defer s.dog.mu.Unlock()
	s.usage.CPU += cpu
	s.owed += cpu
}

// pay spreads charges over the turns of about a second, so that they look like steady work.
func (s *watched) pay(elapsed time.Duration) time.Duration {
	paid := time.Duration(float64(s.owed) * min(elapsed.Seconds(), 1))
	s.owed -= paid
	return paid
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
