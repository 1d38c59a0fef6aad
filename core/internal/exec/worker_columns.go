package exec

import (
	"context"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// pieceRows is how many samples are computed as rows because one of them needs it.
const pieceRows = 32

// columnBatches is the most in a task on columns. A shuffled batch takes one value from each cache line that it
// fetches, so several batches together cost much less than they do apart.
func columnBatches(batchSize int) int {
	const mostRows, mostBatches = 1 << 15, 8
	return min(max(mostRows/batchSize, 1), mostBatches)
}

// wholeGroups is how many inputs a task can take without cutting a group: a parcel, or batches of up to n
// samples. Open says that there is room for another batch, and none yet.
func (q *queue) wholeGroups(n int) (size int, open bool) {
	first := (*q)[0]
	for i, g := range *q {
		if i > 0 && (g.parcel != nil || first.parcel != nil || size+len(g.inputs) > n) {
			return size, false
		}
		size += len(g.inputs)
	}
	return size, first.parcel == nil && size+len(first.inputs) <= n
}

// awaitsBatches reports whether q's task should wait until it is full, since the trainer has enough batches before it.
func (r *run) awaitsBatches(q *queue) bool {
	chunk := r.controller.Chunk()
	_, open := q.wholeGroups(chunk)
	soon := r.jobs[:min(chunk/r.Layout.Size/2+1, len(r.jobs))]
	return open && !slices.Contains(soon, (*q)[0].inputs[0].job)
}

// columnTask is a worker's task in a plan that keeps tables in columns: a parcel, or some whole batches.
//
// Columns never fail a sample. Where they cannot go on, the inputs are cut into pieces, and those that columns
// refuse are computed as rows. That finds the errors, and the batch is then gathered from the other samples.
//
// A parcel learns only which of its samples come through. Their batch gathers them again.
type columnTask struct {
	worker  *worker
	program *program
	ctx     context.Context
	spent   control.Task
}

func (w *worker) performColumns(ctx context.Context, p *program) {
	all := w.inputs
	t := columnTask{worker: w, program: p, ctx: ctx, spent: control.Task{Samples: len(all)}}
	defer func() { w.inputs, w.spent = all, t.spent }()
	if w.parcel != nil {
		if !t.try(t.screening(all)) {
			t.byPieces(all, nil)
		}
		return
	}
	var jobs []*job
	var passes []*tablePass
	for rest := all; len(rest) > 0; {
		j := rest[0].job
		if own := rest[:len(j.inputs)]; j.filler {
			t.byRows(own)
		} else {
			jobs, passes = append(jobs, j), append(passes, t.filling(j, p.direct))
		}
		rest = rest[len(j.inputs):]
	}
	t.run(passes)
	for i, j := range jobs {
		if !passes[i].done {
			t.byPieces(j.inputs, j)
		}
	}
}

// byPieces is for the inputs of a job, or of a parcel if that is nil.
func (t *columnTask) byPieces(inputs []input, j *job) {
	var passed [][]input
	for piece := range slices.Chunk(inputs, pieceRows) {
		if t.try(t.screening(piece)) {
			passed = append(passed, piece)
			continue
		}
		t.byRows(piece)
		if j != nil && t.worker.doomed(j.errors[piece[0].row:][:len(piece)]) {
			return
		}
	}
	if j == nil || len(passed) == 0 || t.try(t.filling(j, false)) {
		return
	}
	for _, piece := range passed {
		t.byRows(piece)
	}
}

func (t *columnTask) byRows(inputs []input) {
	w := t.worker
	w.inputs = inputs
	w.perform(t.ctx)
	t.spent.Read += w.spent.Read
	t.spent.Compute += w.spent.Compute
	t.spent.PeakBytes = max(t.spent.PeakBytes, w.arena.Reset()) // A parcel's samples lie there, but are not used.
}

// screening learns whether columns can take the inputs through their stage. A parcel gets those that are kept.
func (t *columnTask) screening(inputs []input) *tablePass {
	w := t.worker
	pass := &tablePass{stage: t.program.stageOf(w.parcel), counts: w.parcel != nil || t.program.direct}
	pass.indexes = make([]int64, len(inputs))
	for i := range inputs {
		pass.indexes[i] = inputs[i].Index
	}
	pass.use = func(_ *op.Table, _ collate.Keys, kept []int32) bool {
		if w.parcel == nil {
			return true
		}
		w.results = slices.Grow(w.results, len(kept))
		for _, i := range kept {
			w.results = append(w.results, result{origin: inputs[i].row})
		}
		return true
	}
	return pass
}

// filling joins the samples of j that have not failed.
func (t *columnTask) filling(j *job, counts bool) *tablePass {
	w, p := t.worker, t.program
	rows := rowsOf(j.realRows(), w.Layout, j.index)
	pass := &tablePass{stage: &p.allSteps, batch: j, counts: counts, indexes: make([]int64, len(rows.From))}
	for i, row := range rows.From {
		pass.indexes[i] = j.inputs[row].Index
	}
	pass.use = func(table *op.Table, keys collate.Keys, _ []int32) bool {
		start := time.Now()
		batch, ok := collate.JoinTable(p.plan.Batch, table, j.buffers, w.Pool)
		if !ok {
			return false
		}
		batch.Key = keys.At(0)
		if w.PackedKeys && len(p.batch.units) == 0 {
			batch.Set(record.KeyField, keys.Packed())
		} else {
			batch.Set(record.KeyField, keys.List())
		}
		if rows.Valid != nil {
			batch.Set(plan.ValidField, record.NewTensor(rows.Valid, len(rows.Valid)))
		}
		j.buffers.Adopt(&batch)
		j.joined = &batch
		w.Meters.of(batchStep).add(table.Rows, time.Since(start))
		return true
	}
	return pass
}
