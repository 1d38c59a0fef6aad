package exec

import (
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// parcel is a task of a lane's first stage, and then its results.
type parcel struct {
	first  int64 // of the lane's samples
	inputs []input
	window *window // holds the inputs, if the source is streamed
	// Under the Executor's mutex.
	done, abandoned bool
	seen            bool // the lane has seen that it is done

	results []result
	arena   *memory.Arena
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
	if p.arena != nil {
		p.arena.Reset()
	}
	if p.window != nil {
		p.window.release()
	}
}

// finish notes that no worker will touch the parcel again.
func (p *parcel) finish() {
	if p.done = true; p.abandoned {
		p.release()
	}
}
