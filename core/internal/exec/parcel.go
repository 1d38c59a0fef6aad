package exec

import (
	"slices"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// parcel is some samples for a lane's first stage, and then its results.
type parcel struct {
	first  int64 // of the lane's samples
	inputs []input
	window *window // holds the inputs, if the source is streamed
	// Under the Executor's mutex.
	left            int // inputs that are not yet computed
	done, abandoned bool
	seen            bool // the lane has seen that it is done

	results []result
	arenas  []*memory.Arena
	users   atomic.Int32 // the lane, and the jobs that its samples went to
}

type result struct {
	origin int // among the inputs
	sample record.Sample
	err    *SampleError
}

func (p *parcel) release() {
	if p.users.Add(-1) > 0 {
		return
	}
	for _, a := range p.arenas {
		a.Reset()
	}
	if p.window != nil {
		p.window.release()
	}
}

// deduct counts inputs as computed. After the last, no worker touches the parcel again.
func (p *parcel) deduct(inputs int) {
	if p.left -= inputs; p.left > 0 {
		return
	}
	byOrigin := func(a, b result) int { return a.origin - b.origin }
	if !slices.IsSortedFunc(p.results, byOrigin) {
		slices.SortStableFunc(p.results, byOrigin)
	}
	if p.done = true; p.abandoned {
		p.release()
	}
}
