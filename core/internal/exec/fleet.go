package exec

import (
	"context"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
)

const (
	// Calls in flight are checked this often, and an idle fleet less so.
	busyTick, idleTick = 10 * time.Millisecond, 250 * time.Millisecond
	// With RemoteOnly, local workers hold back this long for a worker that is being greeted.
	greetingGrace = 2 * time.Second
	// flightShare of the budget may be taken by the tasks in flight.
	flightShare = 4
)

// fleet is an executor's remote workers. They take inputs from the same queues as local ones, each
// when it has room, and so in proportion to their speed. It is guarded by the Executor's mutex.
type fleet struct {
	*Executor
	affinity
	appetite
	run  *run // the one that it works for; nil if there is none
	wake chan struct{}

	measuring turnstile
	intake    control.Intake

	remotes map[Peer]*remote
	routes  map[routeKey]*route
	flights map[*flight]struct{} // those whose results are still wanted
	// flying counts all tasks, revoked ones too, and flyingBytes what they are expected to hold.
	flying      int
	flyingBytes int64
	room        int64 // the most that flyingBytes may be
	crowded     bool  // the last launch has failed for want of room

	// As of the last tally: the workers that take tasks, how many tasks they hold together, the samples
	// in one task of each and in all, and whether one is being greeted.
	able                   []*remote
	capacity, round, ahead int
	greeting               bool
	turn                   int // in able
	// Their mean link, and the time of a call that meets no queue there.
	link control.Link
	call time.Duration
}

// remote is one worker of the fleet.
type remote struct {
	peer   Peer
	holder holder
	joined time.Time
	leave  context.CancelFunc
	// regreet asks for a new greeting, which follows every fault.
	regreet chan struct{}

	// Terms is nil before the first greeting, after a fault, and if the worker is of no use.
	terms           *terms
	greeted, unused bool
	answered        bool // a task
	faults          int  // in a row
	flying, overdue int
	home            queue
	unfitness
}

// terms are what a greeting has settled.
type terms struct {
	plan  string
	route *route
	pace  *control.Pace
}

func newFleet(e *Executor) *fleet {
	f := &fleet{
		Executor: e, wake: make(chan struct{}, 1), affinity: affinity{numbers: map[string]holder{}, homes: map[holder]*queue{}},
		remotes: map[Peer]*remote{}, routes: map[routeKey]*route{}, flights: map[*flight]struct{}{},
		measuring: make(turnstile, 1),
	}
	if e.RemoteOnly {
		f.demand.Start()
	}
	return f
}

// supervise follows the set of peers and watches the calls in flight, until the executor closes.
func (f *fleet) supervise(changed <-chan struct{}) {
	timer := time.NewTimer(idleTick)
	defer timer.Stop()
	for {
		select {
		case <-f.life.Done():
			f.mu.Lock()
			defer f.mu.Unlock()
			f.Budget.Charge(-int64(len(f.holders)) * holderSize)
			f.holders = nil
			return
		case <-changed:
			changed = f.follow()
		case <-f.wake:
			if changed == nil {
				changed = f.follow()
			}
		case <-timer.C:
		}
		timer.Reset(f.review(time.Now()))
	}
}

// follow brings the fleet up to date with the peers. It does nothing, and returns nil, until the program
// can place steps.
func (f *fleet) follow() (changed <-chan struct{}) {
	if f.program.Load().place == nil {
		return nil
	}
	peers, changed := f.Peers.Watch()
	f.mu.Lock()
	defer f.mu.Unlock()
	listed := map[Peer]bool{}
	for _, peer := range peers {
		if listed[peer] = true; f.remotes[peer] == nil {
			ctx, leave := context.WithCancel(f.life)
			p := &remote{peer: peer, holder: f.number(peer.Name()), joined: time.Now(), leave: leave, regreet: make(chan struct{}, 1)}
			f.remotes[peer] = p
			f.goroutines.Go(func() { f.tend(ctx, p) })
		}
	}
	// A worker that is no longer listed may still finish what it has.
	for peer, p := range f.remotes {
		if !listed[peer] {
			p.leave()
			p.terms = nil
			delete(f.remotes, peer)
		}
	}
	f.tally()
	return changed
}

// review hedges what is late, hands out what has become possible, and returns the time until the next.
func (f *fleet) review(now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hedge(now)
	f.rest(now)
	if f.tally(); f.flying > 0 {
		return busyTick
	}
	return idleTick
}

// tally decides who takes tasks, and lets them start.
func (f *fleet) tally() {
	before, local := f.ahead, f.controller.Cost()
	for _, p := range f.able {
		if !f.takesTasks(p, local) {
			f.disband(p)
		}
	}
	f.able, f.greeting = f.able[:0], false
	for _, p := range f.remotes {
		f.greeting = f.greeting || (!p.greeted && time.Since(p.joined) < greetingGrace)
		if !f.takesTasks(p, local) {
			continue
		}
		if f.able = append(f.able, p); p.holder != nobody {
			f.homes[p.holder] = &p.home
		}
	}
	f.size()
	if f.controller.SetRemote(f.ahead); f.run != nil {
		if f.run.dispatch(); f.ahead > before || f.run.idle() {
			signal(f.run.wake)
		}
	}
}

// size works out how much the able workers hold together.
func (f *fleet) size() {
	f.capacity, f.round, f.ahead, f.room, f.link = 0, 0, 0, f.Budget.Limit/flightShare, control.Link{}
	if len(f.able) == 0 {
		return
	}
	samples, rate, bytes := 0.0, 0.0, 1.0
	for _, p := range f.able {
		pace := p.terms.pace
		f.capacity, f.round = f.capacity+pace.Depth(), f.round+pace.Chunk()
		samples, rate, bytes = samples+float64(pace.Depth()*pace.Chunk()), rate+pace.Rate(), max(bytes, pace.Bytes())
		f.link.RoundTrip += pace.Link().RoundTrip / time.Duration(len(f.able))
		f.link.Bandwidth += pace.Link().Bandwidth / float64(len(f.able))
	}
	f.call = time.Duration(samples / rate)
	f.room = int64(min(float64(f.room), f.intake.Room(f.link.Bandwidth, f.call)))
	f.ahead = int(min(samples, float64(f.room)/bytes))
}

// takesTasks is false too where local samples, as when they are cached, cost too little for the worker to help.
func (f *fleet) takesTasks(p *remote, local float64) bool {
	return p.terms != nil && p.overdue == 0 && (f.RemoteOnly || local == 0 || p.terms.pace.Helps(local, len(f.remotes)))
}

// disband offers to all what was queued for p.
func (f *fleet) disband(p *remote) {
	for _, l := range p.home {
		f.run.open.insert(l)
	}
	if f.homes[p.holder] == &p.home {
		delete(f.homes, p.holder)
	}
	p.home = nil
}

// dispatch gives the workers tasks in turn, for as long as any has both room and something to take.
func (f *fleet) dispatch(borrow bool) {
	for passed := 0; passed < len(f.able); passed++ {
		if !f.run.offers(borrow) {
			return
		}
		next := (f.turn + 1) % len(f.able)
		if f.launch(f.able[next], borrow) {
			passed = -1
		} else if f.crowded {
			return // It keeps its turn.
		}
		f.turn = next
	}
}

// offers is false only if no remote worker could find anything to take.
func (r *run) offers(borrow bool) bool {
	return len(r.again)+len(r.open) > 0 || (r.fleet.holders != nil && (!borrow || r.waiting))
}

// dismiss drops what is queued for a run that stops.
func (f *fleet) dismiss() {
	for _, p := range f.able {
		p.home.drop()
	}
	clear(f.flights)
	f.run = nil
}

// sparesCores reports whether local workers leave to remote ones what those can do.
func (r *run) sparesCores() bool {
	return r.fleet != nil && r.RemoteOnly && (len(r.fleet.able) > 0 || r.fleet.greeting)
}
