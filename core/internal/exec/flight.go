package exec

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
)

const (
	// callTimeout is the least time after which a call is cut off. Its work has been taken back long before.
	callTimeout = 30 * time.Second
	remoteStep  = "remote workers"
)

// flight is a task that a remote worker has.
//
// Inputs have one owner at a time, and only the owner writes their results. A flight owns its inputs
// unless they are revoked, which can happen only during the call, when it touches none of them.
type flight struct {
	*worker
	*terms
	remote *remote
	bytes  int64

	// Under the Executor's mutex.
	left             time.Time
	revoked, overdue bool
}

// launch starts a task on p, if it has room and there is one.
func (f *fleet) launch(p *remote, borrow bool) bool {
	if f.crowded = false; p.terms == nil || p.overdue > 0 || p.flying >= p.terms.pace.Depth() {
		return false
	}
	r, chunk := f.run, p.terms.pace.Chunk()
	if !f.Prefetch {
		chunk = min(chunk, 1+(f.Layout.Size-1)/max(f.capacity, 1))
	}
	bytes := int64(float64(chunk) * p.terms.pace.Bytes())
	if len(f.flights) > 0 && (f.flyingBytes+bytes > f.room || !f.Budget.Fits(0)) {
		f.crowded = true
		return false
	}
	q := r.pick(&p.home, borrow)
	if q == nil {
		return false
	}
	t := &flight{worker: f.hire(), terms: p.terms, remote: p, bytes: bytes}
	q.take(t.worker, chunk)
	if p.flying, f.flying, f.flyingBytes = p.flying+1, f.flying+1, f.flyingBytes+bytes; f.flying == 1 {
		signal(f.wake)
	}
	f.flights[t] = struct{}{}
	f.goroutines.Go(func() { r.fly(t) })
	return true
}

func (r *run) fly(t *flight) {
	defer r.fleet.retire(t)
	start := time.Now()
	t.spent = control.Task{Samples: len(t.inputs)}
	s, err := t.pack(r.ctx, t.terms)
	var trip control.Trip
	if err == nil && s.request != nil {
		trip, err = r.call(t, &s)
	}
	if !r.land(t, &s, trip, err) {
		t.arena.Reset()
		return
	}
	if r.ctx.Err() == nil {
		t.unpack(r.ctx, &s, t.route)
		steps, held := t.spent.Compute, time.Since(start)-trip.Elapsed
		t.failures = 0
		t.performAlone(r.ctx, s.failed, nil)
		r.mu.Lock()
		if s.keys != nil {
			r.fleet.remember(t.inputs, localHolder)
		}
		if t.pace.Handled(len(t.inputs), steps, held); s.request != nil && r.ctx.Err() == nil {
			r.fleet.appraise(t, &s)
		}
		r.mu.Unlock()
	}
	r.complete(t.worker, false)
}

func (r *run) call(t *flight, s *shipment) (control.Trip, error) {
	r.mu.Lock()
	left := time.Now()
	t.left = left
	ctx, cancel := context.WithTimeout(r.ctx, max(callTimeout, 8*t.pace.Patience())<<min(t.remote.faults, 8))
	r.mu.Unlock()
	defer cancel()
	reply, err := t.remote.peer.Call(ctx, s.request, t.arena.Alloc)
	trip := control.Trip{Samples: len(t.inputs), Bytes: len(s.request) + len(reply), Elapsed: time.Since(left)}
	if err == nil {
		err = s.open(reply, t.route, &t.decoder)
	}
	trip.Read, trip.Queued, trip.Compute = max(s.result.Read, 0), max(s.result.Queued, 0), max(s.result.Compute, 0)
	return trip, err
}

// land ends the call, and reports whether the flight is to finish its inputs.
func (r *run) land(t *flight, s *shipment, trip control.Trip, err error) (owned bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, p := r.fleet, t.remote
	if t.left = (time.Time{}); t.overdue {
		p.overdue--
		defer f.tally()
	}
	switch {
	case r.stopped || r.ctx.Err() != nil:
	case err != nil:
		if !t.revoked {
			f.revoke(t, false)
		}
		f.fault(p, t.terms, err)
	case s.request != nil:
		p.faults, p.answered = 0, true
		t.pace.Returned(trip)
		f.intake.Returned(trip.Bytes, time.Now(), f.call)
		if f.made += int64(len(t.inputs)); t.revoked {
			break
		}
		for i := range t.inputs {
			t.inputs[i].held = false
		}
		for _, at := range s.result.Held {
			t.inputs[s.sent[at]].held = true
		}
		f.remember(t.inputs, p.holder)
		done := len(t.inputs) - len(s.failed)
		r.Meters.remote.Add(int64(done))
		r.Meters.retries.Add(int64(len(s.result.Failed)))
		r.Meters.of(remoteStep).add(done, trip.Compute)
	}
	return !t.revoked
}

// fault takes a worker out of use until it has been greeted again.
func (f *fleet) fault(p *remote, failed *terms, err error) {
	if p.terms == failed {
		// The set of peers may have let it go on purpose, a moment before the fleet hears of that.
		if listed, _ := f.Peers.Watch(); p.faults <= 1 && slices.Contains(listed, p.peer) {
			f.Log.Warn("a remote worker has failed a task, which runs elsewhere", "worker", p.peer.Name(), "error", err)
		}
		p.terms, p.otherData = nil, p.otherData || errors.Is(err, errOtherData)
		signal(p.regreet)
	}
	f.tally()
}

// revoke queues a flight's inputs again. Those that have failed twice go to local workers, which nothing
// revokes, so that a sample that is slow or deadly everywhere still gets its verdict.
func (f *fleet) revoke(t *flight, local bool) {
	t.revoked = true
	delete(f.flights, t)
	f.Meters.retries.Add(int64(len(t.inputs)))
	again := lot{inputs: slices.Clone(t.inputs), parcel: t.parcel, rank: t.rank, redone: true}
	if local || t.redone {
		f.run.near.insert(again)
	} else {
		f.run.again.insert(again)
	}
}

// retire gives the flight's room to the next.
func (f *fleet) retire(t *flight) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.flights, t)
	p := t.remote
	p.flying, f.flying, f.flyingBytes = p.flying-1, f.flying-1, f.flyingBytes-t.bytes
	if f.release(t.worker); f.run == nil {
		return
	}
	if f.crowded { // If p kept its room, a worker that joined later would never get a task.
		f.run.dispatch()
	}
	for !f.crowded && f.takesTasks(p, f.controller.Cost()) && f.launch(p, true) {
	}
	if p.terms == nil || p.flying < p.terms.pace.Depth() {
		f.run.noteRest()
	}
}
