// Package fleet gives an executor's tasks to remote workers, and is the worker's end of that too.
//
// Each worker takes a task from the executor when it has room, and so in proportion to its speed. A task that
// fails or is late goes back to the executor's queue. The fleet calls the executor under its own mutex, and
// the executor never calls the fleet under its.
package fleet

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Calls in flight are checked this often, and an idle fleet less so.
const busyTick, idleTick = 10 * time.Millisecond, 250 * time.Millisecond

// Placer decides what a remote worker, which is one of that many, runs. It runs nothing unless the decision is Applied.
type Placer func(w control.Worker, workers int) (control.Cut, plan.Decision)

// Program is the plan that the executor runs for good, with what it reads from.
type Program struct {
	Plan    *plan.Plan
	Dataset op.Dataset
	Place   Placer
}

// Fleet is an executor's remote workers. It ends when that closes.
type Fleet struct {
	config     exec.Config
	log        *slog.Logger
	remoteOnly bool
	peers      Peers
	executor   *exec.Remote
	wake       chan struct{}
	links      linkLock

	mu      sync.Mutex
	program *Program // nil until SetProgram, and fixed from then on
	workers map[Peer]*worker
	// A worker that reconnects keeps its cache, and so its number.
	caches map[string]exec.CacheID
	splits map[splitKey]*split
	// localCost is the executor's Cost as of the last rebalance.
	localCost float64
	active    activeSet
	calls     callSet
	intake    control.Intake
	demand    demandMeter
}

// worker is one remote worker. What changes is guarded by the fleet's mutex.
type worker struct {
	peer   Peer
	cache  exec.CacheID
	joined time.Time
	remove context.CancelFunc
	// reconnect asks for a new handshake, which follows every fault.
	reconnect chan struct{}

	// assignment is nil before the first handshake, after a fault, and if the worker is of no use.
	assignment     *assignment
	contacted      bool // a handshake has ended, well or not
	unused         bool // the last handshake has shown it to be of no use
	answered       bool // a task
	faults         int  // in a row
	calls, overdue int
	limits         limits
}

// New lets peers work for an executor that has not started. With remoteOnly, local workers leave to them all that
// they can do. They take no part while the program is nil.
func New(e *exec.Executor, peers Peers, remoteOnly bool, program *Program) *Fleet {
	f := &Fleet{
		config:     e.Config,
		log:        e.Log,
		remoteOnly: remoteOnly,
		peers:      peers,
		wake:       make(chan struct{}, 1),
		links:      make(linkLock, 1),
		program:    program,
		workers:    map[Peer]*worker{},
		caches:     map[string]exec.CacheID{},
		splits:     map[splitKey]*split{},
		calls:      callSet{wanted: map[*call]struct{}{}},
	}
	if remoteOnly {
		f.demand.estimate.Start()
	}
	f.executor = e.Share(remoteOnly, f.delivered)
	changed := f.watchPeers()
	f.executor.Go(func() { f.supervise(changed) })
	return f
}

// SetProgram gives a program to a fleet that has none. The executor must already run it.
func (f *Fleet) SetProgram(program *Program) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.program = program
	signal(f.wake)
}

// Workers returns how many take tasks, and the fewest that would keep the trainer fed.
func (f *Fleet) Workers() (active, wanted int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.active.workers), f.demand.estimate.Wanted()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// supervise hands out what the executor offers, follows the set of peers and watches the calls in flight.
func (f *Fleet) supervise(changed <-chan struct{}) {
	timer := time.NewTimer(idleTick)
	defer timer.Stop()
	for {
		select {
		case <-f.executor.Context().Done():
			return
		case <-f.executor.Offers():
			f.mu.Lock()
			f.dispatch()
			f.mu.Unlock()
			continue
		case <-changed:
			changed = f.watchPeers()
		case <-f.wake:
			if changed == nil {
				changed = f.watchPeers()
			}
		case <-timer.C:
		}
		timer.Reset(f.review(time.Now()))
	}
}

// watchPeers brings the fleet up to date with the peers. Without a program it does nothing, and returns nil.
func (f *Fleet) watchPeers() (changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		return nil
	}
	peers, changed := f.peers.Watch()
	listed := map[Peer]bool{}
	for _, peer := range peers {
		listed[peer] = true
		if f.workers[peer] == nil {
			f.add(peer)
		}
	}
	// A worker that is not listed any more may still finish what it has.
	for peer, w := range f.workers {
		if !listed[peer] {
			w.remove()
			w.assignment = nil
			delete(f.workers, peer)
		}
	}
	f.rebalance()
	return changed
}

func (f *Fleet) add(peer Peer) {
	name := peer.Name()
	if next := int(exec.FirstRemoteCache) + len(f.caches); f.caches[name] == exec.NoCache && next <= math.MaxUint16 {
		f.caches[name] = exec.CacheID(next)
	}
	ctx, remove := context.WithCancel(f.executor.Context())
	w := &worker{peer: peer, cache: f.caches[name], joined: time.Now(), remove: remove, reconnect: make(chan struct{}, 1)}
	f.workers[peer] = w
	f.executor.Go(func() { f.keepConnected(ctx, w) })
}

// review hedges what is late, hands out what has become possible, and returns the time until the next.
func (f *Fleet) review(now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.executor.Status()
	f.hedge(now, status)
	if !status.Waiting {
		f.demand.expire(now)
	}
	f.rebalance()
	if f.calls.count > 0 {
		return busyTick
	}
	return idleTick
}
