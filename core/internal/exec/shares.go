package exec

import (
	"context"
	"slices"
	"sync"
	"time"
)

// leadPerCore is how far one loader may get ahead of another before its grants stop holding that one up.
const leadPerCore = 100 * time.Millisecond

// SharedCores divides cores equally among the loaders that want them, by the time for which each holds grants.
//
// A free core goes to the loader that has had least. That alone would let one long call keep a core for good,
// so a loader also takes the cores of those that are far ahead of it. They give those up at their next
// Yield or Release, and until then the kernel shares the cores between both.
type SharedCores struct {
	cores int
	lead  time.Duration

	mu sync.Mutex
	// busy are the shares that hold or await a grant, the longest without a new one first.
	busy []*Share
	// front is the most that any share has been served, as of counted.
	front   time.Duration
	counted time.Time
	// timer runs while anyone waits, since time alone puts a holder ahead.
	timer *time.Timer
}

// NewSharedCores makes SharedCores with no loader.
func NewSharedCores(cores int) *SharedCores {
	return &SharedCores{cores: cores, lead: time.Duration(cores) * leadPerCore}
}

// Share is one loader's CPU.
type Share struct {
	all *SharedCores
	// calls bounds the calls in progress, those that have yielded among them.
	calls Cores

	// Under the lock of all.
	held    int
	waiting []chan struct{}
	// used is the time for which it has held grants. Served is the same, but never far behind the front.
	used, served time.Duration
}

// Join adds a loader that computes on up to workers cores. It need not leave.
func (c *SharedCores) Join(workers int) *Share {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count()
	return &Share{all: c, calls: make(Cores, workers), served: c.front}
}

// Acquire waits for a grant.
func (s *Share) Acquire(ctx context.Context) error {
	if err := s.calls.Acquire(ctx); err != nil {
		return err
	}
	c := s.all
	c.mu.Lock()
	c.count()
	turn := s.enqueue()
	c.mu.Unlock()
	select {
	case <-turn: // This takes no lock on the context.
		return nil
	default:
	}
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		s.withdraw(turn)
		return ctx.Err()
	}
}

// Release returns a grant.
func (s *Share) Release() { s.withdraw(nil) }

// withdraw ends a wait, or else returns a grant.
func (s *Share) withdraw(turn chan struct{}) {
	defer s.calls.Release()
	c := s.all
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count()
	if i := slices.Index(s.waiting, turn); i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	} else {
		s.held--
	}
	c.dispatch()
}

// Yield is for a long call. If another loader has taken the caller's core, it waits for the next.
func (s *Share) Yield() {
	c := s.all
	c.mu.Lock()
	c.count()
	if c.dispatch(); c.taken(s) <= c.cores {
		c.mu.Unlock()
		return
	}
	s.held--
	turn := s.enqueue()
	c.mu.Unlock()
	<-turn
}

// Used is the time for which the loader has held grants, those that it still holds included.
func (s *Share) Used() time.Duration {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.all.count()
	return s.used
}

// enqueue returns a channel that is closed once the caller has a grant.
func (s *Share) enqueue() chan struct{} {
	c, turn := s.all, make(chan struct{})
	if !slices.Contains(c.busy, s) {
		c.busy = append(c.busy, s)
	}
	s.waiting = append(s.waiting, turn)
	c.dispatch()
	return turn
}

// count books the time since the last call.
func (c *SharedCores) count() {
	now := time.Now()
	for _, s := range c.busy {
		spent := time.Duration(s.held) * now.Sub(c.counted)
		s.used += spent
		s.served += spent
		c.front = max(c.front, s.served)
	}
	c.counted = now
}

// taken counts the grants that stand in the way of s.
func (c *SharedCores) taken(s *Share) (grants int) {
	for _, other := range c.busy {
		if other.served < s.served+c.lead {
			grants += other.held
		}
	}
	return grants
}

// dispatch gives out the grants that are due.
func (c *SharedCores) dispatch() {
	c.busy = slices.DeleteFunc(c.busy, func(s *Share) bool { return s.held == 0 && len(s.waiting) == 0 })
	for _, s := range c.busy {
		// A loader that has wanted little goes first, but cannot save up to keep the others out.
		s.served = max(s.served, c.front-2*c.lead)
	}
	for i := c.firstInLine(); i >= 0; i = c.firstInLine() {
		s := c.busy[i]
		if c.taken(s) >= c.cores {
			c.dispatchLater()
			return
		}
		close(s.waiting[0])
		s.waiting = slices.Delete(s.waiting, 0, 1)
		s.held++
		c.busy = append(slices.Delete(c.busy, i, i+1), s)
	}
}

// firstInLine is the index of the waiting share that has been served least, or -1.
func (c *SharedCores) firstInLine() int {
	first := -1
	for i, s := range c.busy {
		if len(s.waiting) > 0 && (first < 0 || s.served < c.busy[first].served) {
			first = i
		}
	}
	return first
}

func (c *SharedCores) dispatchLater() {
	if c.timer != nil {
		return
	}
	c.timer = time.AfterFunc(leadPerCore/10, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.timer = nil
		c.count()
		c.dispatch()
	})
}
