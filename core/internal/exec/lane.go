package exec

import (
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// LaneState is all that a lane needs to go on. Lane i of n reads positions i, i+n, i+2n and so on:
// of samples, or of shards if the source is streamed.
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
	Window *Window
}

// lane turns its share of the order into a stream of samples. Workers run its first stage ahead in
// parcels; the rest runs here, in order.
type lane struct {
	LaneState
	*laneFeeder
	base, end   int64 // the position of the first pass, and the lane's length or -1
	ordered     int64 // samples put into parcels
	parcels     []*parcel
	skip        int   // results of the first sample that were taken before a resume
	lastOut     int64 // Read when the lane last gave a sample
	barrenLimit int64 // the most samples in a row that may give nothing
	serial      []*plan.Node
	streams     []op.Streamer // beside serial; nil for other kinds
	feed        *feed         // nil unless the source is streamed
}

func (f *laneFeeder) newLane(epoch int64, state LaneState) (*lane, error) {
	l := &lane{LaneState: state, laneFeeder: f, end: -1, ordered: state.Read, skip: state.Taken, lastOut: state.Read}
	l.Pending = slices.Clone(state.Pending)
	if n, lanes := f.Layout.Samples, int64(f.Layout.Lanes); f.Layout.StepsPerEpoch == 0 {
		l.base, l.end = epoch*n, (n-int64(state.ID)+lanes-1)/lanes
	}
	// Where the lane has no end, a random filter may pass nothing for a while, but not for this long.
	const least = 1 << 16
	if l.barrenLimit = math.MaxInt64; f.Layout.Samples > shuffle.Forever/2 {
		l.barrenLimit = max(4*f.program.Load().info.Len, least)
	} else if l.end < 0 {
		l.barrenLimit = max(4*f.Layout.Samples, least)
	}
	if f.Streamed != nil {
		l.startFeed(epoch)
	}
	l.serial = f.program.Load().serial
	l.streams = make([]op.Streamer, len(l.serial))
	for i, n := range l.serial {
		if n.Kind() != op.Stream {
			continue
		}
		l.streams[i] = n.Step.NewStream()
		if saved, ok := state.Streams[n.ID]; ok {
			if err := l.streams[i].Restore(saved); err != nil {
				return nil, fmt.Errorf("step %s cannot resume from the checkpoint: %w", n.ID, err)
			}
		}
	}
	return l, nil
}

func (l *lane) save() LaneState {
	state := l.LaneState
	state.Streams = nil
	for i, stream := range l.streams {
		if stream == nil {
			continue
		}
		if state.Streams == nil {
			state.Streams = map[string][]record.Sample{}
		}
		state.Streams[l.serial[i].ID] = stream.Save()
	}
	return state
}

// advance does the next small thing: it may add one sample to j, or failures. It reports false once
// the lane has nothing left.
func (l *lane) advance(j *job) (more bool, err error) {
	if barren := l.Read - l.lastOut; barren > l.barrenLimit {
		return false, fmt.Errorf("the steps let none of the last %d samples through, so the epoch can never be filled", barren)
	}
	switch {
	case len(l.Pending) > 0:
		j.add(input{Ref: Ref{Pass: l.passAt(l.Read)}, given: &l.Pending[0]})
		l.Pending, l.lastOut = l.Pending[1:], l.Read
	case l.Flushed:
		return false, nil
	case (l.end < 0 || l.Read < l.end) && !slices.ContainsFunc(l.streams, isDone):
		return true, l.takeResult(j)
	default:
		l.Flushed = true
		l.flush(j)
	}
	return true, nil
}

func isDone(s op.Streamer) bool {
	finite, ok := s.(op.Finite)
	return ok && finite.Done()
}

func (l *lane) positionOf(n int64) int64 { return l.base + n*int64(l.Layout.Lanes) + int64(l.ID) }

func (l *lane) passAt(n int64) int64 {
	if l.Window != nil {
		return l.Window.Pass
	}
	if l.end >= 0 {
		return l.base / l.Layout.Samples
	}
	return l.positionOf(n) / l.Layout.Samples
}

func (l *lane) takeResult(j *job) error {
	if len(l.parcels) == 0 || !l.parcels[0].seen {
		ready := func() bool {
			if l.orderAhead(); len(l.parcels) == 0 {
				return l.feed.over()
			}
			return l.parcels[0].done
		}
		if !l.await(ready) {
			return errStopped
		}
		if len(l.parcels) == 0 {
			return l.endFeed()
		}
		if l.parcels[0].seen = true; l.feed != nil {
			l.Window = l.parcels[0].window.start
		}
	}
	p := l.parcels[0]
	if len(p.results) == 0 {
		l.parcels = l.parcels[1:]
		if l.Read, l.Taken, l.skip = l.ordered, 0, 0; len(l.parcels) > 0 {
			l.Read = l.parcels[0].first
		}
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
	if l.skip = 0; at != l.Read {
		l.Read, l.Taken = at, 0
	}
	if l.Taken++; len(p.results) == 0 || p.results[0].origin != r.origin {
		l.Read, l.Taken = at+1, 0
	}
	switch {
	case r.err != nil:
		j.failures = append(j.failures, r.err)
	case len(l.serial) > 0:
		l.push(j, 0, r.sample.Clone())
	default:
		if n := len(j.borrowed); n == 0 || j.borrowed[n-1] != p {
			p.users.Add(1)
			j.borrowed = append(j.borrowed, p)
		}
		j.add(input{Ref: Ref{Pass: l.passAt(at)}, given: &r.sample})
		l.lastOut = l.Read
	}
	return nil
}

// orderAhead queues parcels: enough for all workers, and more while a slow one leaves some idle.
func (l *lane) orderAhead() {
	const maxParcel = 4096
	chunk, tasks := l.controller.Chunk(), l.controller.Tasks()
	usual := 2 * tasks
	if round, ahead := l.remoteSamples(); round > 0 {
		// A parcel is shared out, and should hold a task for each worker.
		size := max(chunk, min(round, maxParcel))
		chunk, usual = size, 2+(usual*chunk+2*ahead)/size/len(l.lanes)
	}
	if l.Prefetch {
		usual = max(usual, l.Layout.Size/len(l.lanes)/chunk)
	}
	for l.end < 0 || l.ordered < l.end {
		n := len(l.parcels)
		stuck := n > 0 && !l.parcels[0].done && l.idle() && l.ordered-l.Read < int64(l.controller.MaxWindow()*l.Layout.Size)
		if n > 0 && (!l.Budget.Fits(l.controller.TaskBytes()) || (n >= usual && !stuck)) {
			return
		}
		p := l.cut(chunk)
		if p == nil {
			return
		}
		p.users.Store(1)
		if l.parcels = append(l.parcels, p); p.done {
			return
		}
		for i := range p.inputs {
			p.inputs[i].row = i
		}
		p.left = len(p.inputs)
		l.enqueue(p.inputs, p, true)
	}
}

// cut makes a parcel of the next samples, up to n. It returns nil if those are still being read.
func (l *lane) cut(n int) *parcel {
	if l.feed != nil {
		return l.cutWindow(n)
	}
	p := &parcel{first: l.ordered}
	for ; len(p.inputs) < n && (l.end < 0 || l.ordered < l.end); l.ordered++ {
		p.inputs = append(p.inputs, input{Ref: l.order.ref(l.positionOf(l.ordered))})
	}
	return p
}
