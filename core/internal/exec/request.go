package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

var errAbandoned = errors.New("nobody waits for the batch any more")

// Request asks for one batch of samples that the caller has chosen.
type Request struct {
	Indexes []int64
	// Seed gives each row draws of its own, even where an index is repeated.
	Seed uint64
	// Lists are the fields that are not stacked, and so may differ in shape.
	Lists     []string
	Allocator collate.Allocator
}

// Pending is a Request in work. Its batch keeps every sample's row: that of a failed one repeats another.
type Pending struct {
	job   *job
	done  chan struct{}
	close func()
}

// Submit starts on a request, behind the earlier ones. An executor serves either Submit or Next, and
// its plan must be one-to-one. Submit is for one goroutine at a time.
func (e *Executor) Submit(request Request) *Pending {
	if e.current == nil {
		e.current = e.newRun()
		e.current.startWaiting()
	}
	r := e.current
	j := r.newJob(0, 0)
	j.buffers.Allocator = cmp.Or(request.Allocator, r.Allocator)
	for row, index := range request.Indexes {
		j.add(input{Ref: feed.Ref{Pick: shuffle.Pick{Index: index, Round: op.Derive(request.Seed, uint64(row))}}})
	}
	spec := plan.Batch{Size: len(j.inputs), Fields: map[string]plan.Join{}}
	for _, field := range request.Lists {
		spec.Fields[field] = plan.Join{List: true}
	}
	j.builder = collate.NewBuilder(spec, len(j.inputs), j.buffers, r.Pool)
	j.errors, j.left = make([]*SampleError, len(j.inputs)), len(j.inputs)

	done := make(chan struct{})
	j.pending = &Pending{job: j, done: done, close: sync.OnceFunc(func() { close(done) })}
	if len(j.inputs) == 0 {
		j.discard()
		return j.pending
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs = append(r.jobs, j)
	r.markDue(r.jobs[0])
	r.enqueue(j.inputs, nil, true)
	return j.pending
}

// startWaiting is for a run of requests, each of which somebody wants as soon as it can be had.
func (r *run) startWaiting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = true
	r.controller.Waiting()
}

// answer hands a finished job to whoever asked for it, under the mutex.
func (r *run) answer(j *job) {
	r.jobs = slices.DeleteFunc(r.jobs, func(other *job) bool { return other == j })
	if len(r.jobs) > 0 {
		r.markDue(r.jobs[0])
	}
	j.buffers.Deliver()
	if j.batch != nil {
		r.Meters.delivered(j.batch.Size)
	}
	r.Meters.skipped.Add(int64(len(j.failures)))
	j.pending.close()
}

// Wait returns the batch and the rows that failed. With no batch, those are all rows. The error is the context's.
func (p *Pending) Wait(ctx context.Context) (batch *Batch, failed []int, err error) {
	select {
	case <-p.done:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	for row, failure := range p.job.errors {
		if failure != nil || p.job.batch == nil {
			failed = append(failed, row)
		}
	}
	return p.job.batch, failed, nil
}

// Abandon skips the work that has not begun, for a caller that will only Release.
func (p *Pending) Abandon() { p.job.builder.Refuse(errAbandoned) }

// Release waits until no worker touches the batch's memory, and frees it.
func (p *Pending) Release() {
	<-p.done
	p.job.buffers.Release()
}
