package exec

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/retry"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// worker is the reusable state of one task in flight. It is the op.Memory of its chunks.
type worker struct {
	*Executor
	arena memory.Arena
	doing activity

	// The task.
	ctx context.Context // nil unless workFor has been called
	inputGroup
	results []result // for its parcel

	spent    control.Task
	failures int // stored since a remote task last zeroed it

	// The attempt in progress. An item's Slot is its place in attempted.
	attempted []input
	items     []op.Item
	keys      []cache.Key
	claim     *cache.Claim // on the results that this attempt will put in the cache
	decoder   record.Decoder
	chunk     op.Chunk
	unit      *unit
	// waitingFor is where the time goes while the worker holds no grant of CPU, and nil while it has one.
	waitingFor *time.Duration
	// whole is the job whose batch is the chunk's one item, while steps after batch run, or whose table a step has.
	whole   *job
	indexes []int64 // of the tables that are being gathered
	sweep   collate.Sweep
}

func (e *Executor) acquireWorker() *worker {
	if last := len(e.spare) - 1; last >= 0 {
		w := e.spare[last]
		e.spare = e.spare[:last]
		return w
	}
	w := &worker{Executor: e, arena: memory.Arena{Pool: e.Pool, Budget: e.Budget}}
	w.chunk.Memory = w
	e.workers = append(e.workers, w)
	return w
}

// releaseWorker keeps w for a later task. Hundreds may be spare after a slow read, so it drops its pointers to
// batches and buffers, which would stay alive in no budget.
func (e *Executor) releaseWorker(w *worker) {
	clear(w.inputs[:cap(w.inputs)])
	for i, it := range w.items[:cap(w.items)] {
		clear(it.Fields[:cap(it.Fields)])
		w.items[:cap(w.items)][i] = op.Item{Sample: record.Sample{Fields: it.Fields[:0]}}
	}
	w.parcel, w.attempted, w.chunk.Items, w.decoder = nil, nil, nil, record.Decoder{}
	w.ctx, w.arena.Due = nil, nil
	e.spare = append(e.spare, w)
}

// Alloc implements op.Memory.
func (w *worker) Alloc(n int) []byte { return w.arena.Alloc(n) }

// Slot implements op.Memory.
func (w *worker) Slot(it *op.Item, field string, dtype record.DType, shape record.Shape) []byte {
	if w.unit == nil || w.unit.final == nil || !w.unit.final(field) {
		return nil
	}
	if w.whole != nil {
		return w.whole.buffers.Alloc(shape.Len() * dtype.Size())
	}
	in := &w.attempted[it.Slot]
	slot := in.job.builder.Slot(in.row, field, dtype, shape)
	// Fused steps may ask twice, and the first answer is then the second step's input.
	if slices.ContainsFunc(it.Fields, func(f record.Field) bool { return memory.Within(f.Value.Data, slot) }) {
		return nil
	}
	return slot
}

// perform does the task. If it meets a fault that might pass, it tries each sample alone.
func (w *worker) perform(ctx context.Context) {
	w.spent = control.Task{Samples: len(w.inputs)}
	w.workFor(ctx, w.inputs[0].job)
	if allRefused(w.inputs) {
		return
	}
	first, last := w.inputs[0], w.inputs[len(w.inputs)-1]
	// One request's fault does not end the next request.
	if fault := w.cutoffOf(first).before(first.row); fault != nil && (first.job == last.job || first.job.pending == nil) {
		for _, in := range w.inputs {
			w.store(in, fault)
		}
		return
	}
	if fault := w.attempt(ctx, w.inputs); fault != nil {
		w.performAlone(ctx, w.everyInput(), fault)
	}
}

func (w *worker) everyInput() []int {
	all := make([]int, len(w.inputs))
	for i := range all {
		all[i] = i
	}
	return all
}

// performAlone computes some of the task's inputs one by one. Tried is the fault of their local attempt,
// if they have had one.
func (w *worker) performAlone(ctx context.Context, which []int, tried *SampleError) {
	var lasting *SampleError
	for _, i := range which {
		// The run ends at the first lasting fault, so the samples after it need not be tried.
		if lasting == nil {
			lasting = w.retry(ctx, i, tried)
		}
		if lasting != nil {
			w.cutoffOf(w.inputs[i]).set(w.inputs[i].row, lasting)
			w.store(w.inputs[i], lasting)
		}
	}
}

// retry attempts the task's i-th input alone, and returns the fault if it lasts.
func (w *worker) retry(ctx context.Context, i int, fault *SampleError) *SampleError {
	if fault == nil {
		fault = w.attempt(ctx, w.inputs[i:i+1])
	}
	retries := retry.Counter{FirstAtOnce: true}
	for ; fault != nil; fault = w.attempt(ctx, w.inputs[i:i+1]) {
		if earlier := w.cutoffOf(w.inputs[i]).before(w.inputs[i].row); earlier != nil {
			return earlier
		}
		if !retries.Again(ctx, fault.Step) {
			fault.FailedAgain()
			return fault
		}
		w.Meters.retries.Add(1)
	}
	return nil
}

// attempt computes inputs. It keeps the results unless a fault is worth a retry, and then returns that.
func (w *worker) attempt(ctx context.Context, inputs []input) (fault *SampleError) {
	// If the run has stopped, nobody looks at the results.
	w.produce(ctx, w.program.Load(), inputs, func(items []op.Item) {
		if it := firstTransient(items); it != nil {
			fault = failure(it, inputs[it.Slot].Pass)
		} else {
			w.withRoom(w.unreserved(items), func() { w.keep(items) })
		}
	})
	return fault
}

// produce takes inputs through their stage of p, and shows use the items while it still holds the CPU.
// It reports false if the context ends first.
func (w *worker) produce(ctx context.Context, p *program, inputs []input, use func([]op.Item)) bool {
	if ctx.Err() != nil {
		return false
	}
	w.attempted, w.chunk.SeekIndexes = inputs, p.seekIndexes
	w.items = slices.Grow(w.items[:0], len(inputs))[:len(inputs)]
	for i, in := range inputs {
		w.items[i] = op.Item{Sample: record.Sample{Fields: w.items[i].Fields[:0]}, Index: in.Index, Slot: i}
	}
	defer func() { w.claim.Release() }()
	waits, hits := inputs[0].given == nil && !p.info.Computes, 0
	if waits {
		w.waitingFor = &w.spent.Read
		hits = w.load(p, &w.spent.Read)
		w.waitingFor = nil
	}
	asked := time.Now()
	if control.SlowRead(w.spent.Read, len(inputs)) {
		runtime.Gosched() // Reads hold no grant, so only this shows a queue of them for the cores.
	}
	if w.CPU.Acquire(ctx) != nil {
		return false
	}
	defer w.CPU.Release()
	w.spent.Queued += time.Since(asked)
	// A batch's rows that a lane has made take only the last stage.
	last := inputs[0].given != nil && w.parcel == nil
	if last {
		w.adopt(w.items)
	} else if !waits {
		hits = w.load(p, &w.spent.Compute)
	}
	defer func(start time.Time) { w.spent.Compute += time.Since(start) }(time.Now())
	switch {
	case last:
		use(w.runStage(&p.back, w.items, nil))
	case p.cache != nil:
		use(w.runCached(p, hits))
	default:
		use(w.runStage(p.stageOf(w.parcel), w.items, nil))
	}
	return true
}

func firstTransient(items []op.Item) *op.Item {
	for i := range items {
		if items[i].Err != nil && op.IsTransient(items[i].Err) {
			return &items[i]
		}
	}
	return nil
}

// adopt fills items from their inputs' given samples.
func (w *worker) adopt(items []op.Item) {
	for i := range items {
		share(&items[i], w.attempted[items[i].Slot].given)
	}
}

// runStage applies a stage to items. Others are the worker's other items, whose memory must stay.
func (w *worker) runStage(s *stage, items, others []op.Item) []op.Item {
	c := &w.chunk
	c.Items = items
	for i := range s.units {
		live := countLive(c)
		if live == 0 {
			break
		}
		w.unit = &s.units[i]
		start := w.doing.begin(w.unit.name, c.Items)
		w.unit.apply(w.life, c)
		w.unit.meter.add(live, time.Since(start))
		w.doing.end()
		w.arena.EndStep()
		// Results for a parcel lie in this arena too.
		if len(w.results) == 0 {
			w.arena.Sweep(c.Items, others)
		}
	}
	w.unit = nil
	return c.Items
}

// keep moves an attempt's results into their batches, or into the parcel.
func (w *worker) keep(items []op.Item) {
	for i := range items {
		it := &items[i]
		in := w.attempted[it.Slot]
		switch {
		case it.Err != nil:
			w.store(in, failure(it, in.Pass))
		case it.Dropped:
		case w.parcel != nil:
			sample := it.Sample
			sample.Fields = slices.Clone(sample.Fields)
			w.results = append(w.results, result{origin: in.row, sample: sample})
		default:
			in.job.builder.Put(in.row, &it.Sample)
		}
	}
}

func (w *worker) store(in input, err *SampleError) {
	if w.failures++; w.parcel != nil {
		w.results = append(w.results, result{origin: in.row, err: err})
	} else {
		in.job.errors[in.row] = err
	}
}
