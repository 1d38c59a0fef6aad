package exec

import (
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// job is one batch in the making, or the end of an epoch.
type job struct {
	epoch, index int64
	endsEpoch    bool
	after        Position // once the job is delivered

	inputs []input // by row
	// filler means that this rank has no sample in this step, and that the one input is only to be repeated.
	filler  bool
	errors  []*SampleError // by row
	builder *collate.Builder
	buffers *collate.Buffers
	// joined is the batch, if it was gathered from columns and not by the builder.
	joined *record.Sample
	// used is how many samples of the stage that remote workers share in went into the job.
	used int64
	// borrowed are the parcels whose memory the inputs lie in.
	borrowed []*parcel
	// hold keeps the segments of the inputs that are still to be read.
	hold feed.Hold
	// pending is set if the job answers a Request, and so has no place in an epoch.
	pending *Pending

	// due is set once no other batch is to be delivered before this one.
	due    atomic.Bool
	cutoff cutoff

	// Under the Executor's mutex.
	left     int
	finished bool

	// The outcome. A job whose samples were all skipped may have neither a batch nor an error.
	failures []*SampleError
	batch    *Batch
	err      error
}

// input is a sample that a worker is to read, or one that an earlier stage has made.
type input struct {
	feed.Ref
	given *record.Sample
	job   *job // nil in a parcel
	row   int  // in the job or the parcel
	held  bool // in the cache of whoever has computed it
}

func (r *run) newJob(epoch, index int64) *job {
	return &job{
		epoch: epoch, index: index, after: Position{Epoch: epoch, Batch: index + 1},
		buffers: &collate.Buffers{Allocator: r.Allocator, Budget: r.Budget},
	}
}

func (j *job) add(in input) {
	in.job, in.row = j, len(j.inputs)
	j.inputs = append(j.inputs, in)
}

// join moves a lane's share to the end of j.
func (j *job) join(share *job) {
	for _, in := range share.inputs {
		j.add(in)
	}
	j.failures = append(j.failures, share.failures...)
	j.borrowed, share.borrowed = append(j.borrowed, share.borrowed...), nil
	j.hold.Absorb(&share.hold)
	j.used += share.used
}

// verdict is the first of j's failures that cannot be skipped, or else later.
func (j *job) verdict(allowed int64, later error) error {
	for i, f := range j.failures {
		if !f.skippable() || int64(i) >= allowed {
			return f
		}
	}
	return later
}

// realRows lists the rows that are neither failed nor a filler.
func (j *job) realRows() []int {
	real := make([]int, 0, len(j.errors))
	for row, err := range j.errors {
		if err == nil && !j.filler {
			real = append(real, row)
		}
	}
	return real
}

// seal makes room for the results, once all inputs are there.
func (r *run) seal(j *job) {
	j.errors = make([]*SampleError, len(j.inputs))
	// A short batch gets the room of a full one, so that it reuses their buffers and needs none of its own.
	rows := r.Layout.Size
	if !r.Layout.Pad && j.index == 0 {
		rows = len(j.inputs)
	}
	j.builder = collate.NewBuilder(r.program.Load().plan.Batch, rows, j.buffers, r.Pool)
}

func (j *job) releaseInputs() {
	for _, p := range j.borrowed {
		p.release()
	}
	j.borrowed = nil
	j.hold.Release()
}

func (j *job) discard() {
	j.releaseInputs()
	if j.builder != nil {
		j.builder.Discard()
	}
	j.buffers.Release()
	if j.pending != nil {
		j.batch = nil
		j.pending.close()
	}
}

// endEpoch turns j, which has no inputs, into the end of its epoch.
func (j *job) endEpoch() *job {
	j.endsEpoch, j.after.Epoch, j.after.Batch = true, j.epoch+1, 0
	return j
}
