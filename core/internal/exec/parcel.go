package exec

import (
	"slices"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// parcel is some samples for a lane's first stage, and then its results.
type parcel struct {
	first  int64 // of the lane's samples
	inputs []input
	hold   feed.Hold
	window *feed.Window  // if the source is streamed
	wake   chan struct{} // the lane's
	// lasting is set if stream steps follow, which may keep a sample for good. The results then lie on Go's
	// heap, and not in arenas. It is charged for them while they wait.
	lasting *memory.Budget
	charged int64
	// Under the Executor's mutex.
	left            int // inputs that are not yet computed
	done, abandoned bool
	seen            bool // the lane has seen that it is done

	cutoff  cutoff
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
	if p.lasting != nil {
		p.lasting.Charge(-p.charged)
	}
	p.hold.Release()
}

// moveToHeap copies the payloads of results out of a worker's arena, and returns their size. Small ones share an allocation.
func moveToHeap(results []result) (bytes int64) {
	const slabSize, align = 32 << 10, 16
	var left int
	for i := range results {
		left += results[i].sample.Size() + align*len(results[i].sample.Fields)
	}
	bytes = int64(left)
	var slab []byte
	alloc := func(n int) []byte {
		size := (n + align - 1) &^ (align - 1)
		left -= size
		if size > slabSize/4 {
			return record.NewAligned(n)
		}
		if size > len(slab) {
			slab = record.NewAligned(min(size+max(left, 0), slabSize))
		}
		data := slab[:n:n]
		slab = slab[size:]
		return data
	}
	for i := range results {
		fields := results[i].sample.Fields
		for f := range fields {
			fields[f].Value = fields[f].Value.CloneWith(alloc)
		}
	}
	return bytes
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
	p.done = true
	signal(p.wake)
	if p.abandoned {
		p.release()
	}
}
