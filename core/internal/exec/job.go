package exec

import (
	"github.com/cedar-engine/cedar-engine/core/internal/collate"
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
	// used is how many samples of the stage that remote workers share in went into the job.
	used int64
	// borrowed are the parcels whose memory the inputs lie in.
	borrowed []*parcel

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
	Ref
	given *record.Sample
	fault error // of a given sample that a streamed source failed
	job   *job  // nil in a parcel
	row   int   // in the job or the parcel
	held  bool  // in the cache of whoever has computed it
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

func (j *job) returnParcels() {
	for _, p := range j.borrowed {
		p.release()
	}
	j.borrowed = nil
}

func (j *job) discard() {
	j.returnParcels()
	if j.builder != nil {
		j.builder.Discard()
	}
	j.buffers.Release()
}

// endEpoch turns j, which has no inputs, into the end of its epoch.
func (j *job) endEpoch() *job {
	j.endsEpoch, j.after.Epoch, j.after.Batch = true, j.epoch+1, 0
	return j
}
