package exec

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// LaneState is all that a lane needs to go on.
type LaneState struct {
	ID int
	// Read counts the source samples that are used up, and Taken the results of the next one that are.
	Read    int64
	Taken   int
	Flushed bool
	// Streams holds the state of each stream step by id, and Pending what they have made for later batches.
	Streams map[string][]record.Sample
	Pending []record.Sample
	// Window is where a lane of a streamed source reads from to get to Read. It is nil at the start.
	Window *feed.Window
}

// lane turns the samples of a feed.Lane into its share of each batch. Workers run its first stage ahead in
// parcels; the rest runs here, in order. It is for one goroutine at a time.
type lane struct {
	LaneState
	run    *run
	ctx    context.Context
	cancel context.CancelFunc
	wake   chan struct{}
	epoch  int64
	serial []serialStep

	source  feed.Lane
	ended   error // why the source gives no more; io.EOF at the end of its pass
	ordered int64 // samples put into parcels
	parcels []*parcel

	skip        int   // results of the first sample that were taken before a resume
	lastOut     int64 // Read when the lane last gave a sample
	barrenLimit int64 // the most samples in a row that may give nothing
}

// newLane makes one that waits on wake, and must be closed.
func (r *run) newLane(epoch int64, state LaneState, wake chan struct{}) (*lane, error) {
	serial, err := newSerialSteps(r.program.Load(), state.Streams)
	if err != nil {
		return nil, err
	}
	l := &lane{LaneState: state, run: r, wake: wake, epoch: epoch, serial: serial, ordered: state.Read, skip: state.Taken, lastOut: state.Read}
	l.Pending = slices.Clone(state.Pending)
	l.ctx, l.cancel = context.WithCancel(r.ctx)
	start := l.position(l.Read)
	start.Prefetch, start.Wake = r.prefetch(r.Workers/r.ownLanes()), wake
	start.Busy = r.program.Load().reading.addBusy
	l.source = r.Feed().Lane(l.ctx, start)

	// Where the lane has no end, a random filter may pass nothing for a while, but not for this long.
	const least = 1 << 16
	switch {
	case r.Layout.Samples > shuffle.Forever/2:
		l.barrenLimit = max(4*r.Source.Len, least)
	case r.Layout.StepsPerEpoch > 0:
		l.barrenLimit = max(4*r.Layout.Samples, least)
	default:
		l.barrenLimit = math.MaxInt64
	}
	return l, nil
}

func (r *run) ownLanes() int { return r.Layout.Lanes / r.Layout.World }

func (l *lane) position(read int64) feed.LaneStart {
	return feed.LaneStart{ID: l.ID, Epoch: l.epoch, Read: read, Window: l.Window}
}

func (l *lane) pass() int64 { return l.position(l.Read).Pass(&l.run.Layout) }

func (l *lane) save() LaneState {
	state := l.LaneState
	state.Streams = nil
	for i := range l.serial {
		step := &l.serial[i]
		if step.stream == nil {
			continue
		}
		if state.Streams == nil {
			state.Streams = map[string][]record.Sample{}
		}
		state.Streams[step.id] = step.stream.Save()
	}
	return state
}

func (l *lane) close() {
	l.cancel()
	l.source.Close()
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	for _, p := range l.parcels {
		p.abandoned = true
		if p.done {
			p.release()
		}
	}
	l.parcels = nil
}

// fill adds n samples to j, or as many as are left. It stops early once there are more failures than allowed.
func (l *lane) fill(j *job, n int, allowed int64) error {
	j.used -= l.Read
	first := len(j.inputs)
	var bytes int64
	for full := first + n; len(j.inputs) < full; {
		before := len(j.inputs)
		more, err := l.advance(j, full-before)
		if err == nil && len(j.inputs) > before && j.inputs[before].given != nil {
			bytes += int64(j.inputs[before].given.Size())
			err = l.checkGrowth(int64(len(j.inputs)-first), bytes)
		}
		if err != nil {
			return err
		}
		if n := len(j.failures); !more || n > 0 && (!j.failures[n-1].skippable() || int64(n) > allowed) {
			break
		}
	}
	j.used += l.Read
	return nil
}

// checkGrowth refuses a batch that cannot fit, given the rows that this lane has so far and their size.
func (l *lane) checkGrowth(filled, bytes int64) error {
	layout, lanes := &l.run.Layout, int64(l.run.ownLanes())
	rows := int64(layout.Size)
	if layout.StepsPerEpoch == 0 {
		// The pass may end before the batch is full.
		perRead := float64(filled) / float64(max(l.Read, 1))
		rows = max(int64(min(float64(rows), perRead*float64(layout.Samples/int64(layout.World)))), filled*lanes)
	}
	return collate.CheckGrowth(l.run.Budget, rows, filled*lanes, bytes*lanes)
}

// advance does the next small thing: it may add up to n samples to j, or failures. It reports false once
// the lane has nothing left.
func (l *lane) advance(j *job, n int) (more bool, err error) {
	if barren := l.Read - l.lastOut; barren > l.barrenLimit {
		return false, fmt.Errorf("the steps let none of the last %d samples through, so the epoch can never be filled", barren)
	}
	switch {
	case len(l.Pending) > 0:
		j.add(input{Ref: feed.Ref{Pass: l.pass()}, given: &l.Pending[0]})
		l.Pending, l.lastOut = l.Pending[1:], l.Read
	case l.Flushed:
		return false, nil
	case l.finished():
		err = io.EOF
	case l.run.program.Load().direct:
		err = l.takeRefs(j, n)
	default:
		err = l.takeResult(j)
	}
	if err == io.EOF {
		l.Flushed = true
		l.flush(j)
		return true, nil
	}
	return true, err
}

// wait reports false if the lane has been stopped.
func (l *lane) wait() bool {
	select {
	case <-l.wake:
		return true
	case <-l.ctx.Done():
		return false
	}
}

// takeRefs is for samples that each become one row, so that workers can read them straight into the batch.
func (l *lane) takeRefs(j *job, n int) error {
	s, err := l.source.Take(n)
	if len(s.Refs) == 0 {
		if err == nil && !l.wait() {
			return errStopped
		}
		return err
	}
	for _, ref := range s.Refs {
		j.add(input{Ref: ref})
	}
	j.hold.Absorb(&s.Hold)
	l.Read += int64(len(s.Refs))
	l.Window, l.lastOut = s.Window, l.Read
	return nil
}

func (l *lane) takeResult(j *job) error {
	if len(l.parcels) == 0 || !l.parcels[0].seen {
		if err := l.awaitParcel(); err != nil {
			return err
		}
	}
	p := l.parcels[0]
	if len(p.results) == 0 {
		l.parcels = l.parcels[1:]
		l.Read, l.Taken, l.skip = p.first+int64(len(p.inputs)), 0, 0
		p.release()
		return nil
	}
	r := &p.results[0]
	p.results = p.results[1:]
	at := p.first + int64(r.origin)
	if l.skip > 0 && at == l.Read {
		l.skip--
		return nil
	}
	l.skip = 0
	if at != l.Read {
		l.Read, l.Taken = at, 0
	}
	l.Taken++
	if len(p.results) == 0 || p.results[0].origin != r.origin {
		l.Read, l.Taken = at+1, 0
	}
	switch {
	case r.err != nil:
		j.failures = append(j.failures, r.err)
	case len(l.serial) > 0:
		l.push(j, 0, r.sample)
	default:
		if n := len(j.borrowed); n == 0 || j.borrowed[n-1] != p {
			p.users.Add(1)
			j.borrowed = append(j.borrowed, p)
		}
		if l.run.program.Load().plan.Columns {
			j.add(input{Ref: p.inputs[r.origin].Ref})
		} else {
			j.add(input{Ref: feed.Ref{Pass: p.inputs[r.origin].Pass}, given: &r.sample})
		}
		l.lastOut = l.Read
	}
	return nil
}

// awaitParcel returns once the first parcel is done.
func (l *lane) awaitParcel() error {
	for !l.orderAhead() {
		if len(l.parcels) == 0 && l.ended != nil {
			return l.ended
		}
		if !l.wait() {
			return errStopped
		}
	}
	l.parcels[0].seen = true
	l.Window = l.parcels[0].window
	return nil
}

// orderAhead queues parcels while there is room, and reports whether the first is done.
func (l *lane) orderAhead() bool {
	r := l.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for l.ended == nil {
		n := l.room()
		if n == 0 {
			break
		}
		r.mu.Unlock()
		p := l.cut(n)
		r.mu.Lock()
		if p == nil {
			break
		}
		if r.stopped {
			p.release()
			return false
		}
		l.parcels = append(l.parcels, p)
		r.enqueue(p.inputs, p, r.movable(p.inputs, p))
	}
	return len(l.parcels) > 0 && l.parcels[0].done
}

// room is the size of the next parcel, or 0 if there are enough: for all workers, and more while a slow
// one leaves some idle. The caller holds the mutex.
func (l *lane) room() int {
	const maxParcel = 4096
	r := l.run
	chunk, usual := r.controller.Chunk(), 2*r.controller.Tasks()
	if round, ahead := r.remoteSamples(); round > 0 {
		// A parcel is shared out, and should hold a task for each worker.
		size := max(chunk, min(round, maxParcel))
		chunk, usual = size, 2+(usual*chunk+2*ahead)/size/r.ownLanes()
	} else if r.Prefetch && len(l.serial) > 0 && chunk > 1 {
		// The lane orders nothing while it runs its own steps or waits for a core, and brief tasks run out meanwhile.
		usual *= 3
	}
	if r.Prefetch {
		usual = max(usual, r.Layout.Size/r.ownLanes()/chunk)
	}
	n := len(l.parcels)
	stuck := n > 0 && !l.parcels[0].done && r.idle() && l.ordered-l.Read < int64(r.controller.MaxWindow()*r.Layout.Size)
	if n > 0 && (!r.Budget.Fits(r.controller.TaskBytes()) || (n >= usual && !stuck)) {
		return 0
	}
	return chunk
}

// cut makes a parcel of the next samples, up to n. It returns nil if there are none yet, or none left.
func (l *lane) cut(n int) *parcel {
	var s feed.Slice
	s, l.ended = l.source.Take(n)
	if len(s.Refs) == 0 {
		return nil
	}
	p := &parcel{first: l.ordered, inputs: make([]input, len(s.Refs)), hold: s.Hold, window: s.Window, wake: l.wake, left: len(s.Refs)}
	if len(l.serial) > 0 {
		p.lasting = l.run.Budget
	}
	p.users.Store(1)
	for i, ref := range s.Refs {
		p.inputs[i] = input{Ref: ref, row: i}
	}
	l.ordered += int64(len(s.Refs))
	return p
}
