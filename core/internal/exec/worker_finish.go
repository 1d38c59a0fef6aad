package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/retry"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

const batchStep = "batch"

// finish turns a job whose rows are all computed into its outcome.
func (w *worker) finish(ctx context.Context, j *job) {
	defer w.arena.Reset()
	defer j.builder.Discard()
	j.releaseInputs()
	if ctx.Err() != nil {
		return
	}
	w.workFor(ctx, j)
	real := j.realRows()
	for _, err := range j.errors {
		if err != nil && !j.filler {
			j.failures = append(j.failures, err)
		}
	}
	// Where ranks must keep step, even a batch with no real sample is delivered.
	inStep := w.Layout.World > 1 && !w.Layout.Uneven
	// Elsewhere a lane's failed batch is left out, as its failed samples are before they reach one.
	if w.doomed(j.failures) || (len(real) == 0 && !inStep && (!w.Layout.Pad || w.Layout.Lanes > 0)) {
		return
	}
	if len(real) == 0 {
		if j.err = w.findFiller(ctx, j); j.err != nil {
			return
		}
	}
	// Joining alone is brief, and must not queue behind the chunks of later batches.
	if len(w.program.Load().batch.units) > 0 {
		if j.err = w.CPU.Acquire(ctx); j.err != nil {
			return
		}
		defer w.CPU.Release()
	}
	batch, err := w.assemble(j, real)
	if j.err = errors.Join(err, j.buffers.Err()); j.err == nil {
		j.batch = &Batch{Sample: batch, Epoch: j.epoch, Index: j.index, Size: len(real), Skipped: len(j.failures), buffers: j.buffers}
	}
}

// doomed reports whether the run will end at one of some errors, which may be nil.
func (w *worker) doomed(failures []*SampleError) bool {
	return slices.ContainsFunc(failures, func(f *SampleError) bool { return f != nil && (!f.skippable() || w.MaxSkipFraction == 0) })
}

// rowsOf lays out a batch. With no real rows, row 0 holds a filler.
func rowsOf(real []int, l feed.Layout, batch int64) collate.Rows {
	repeated := real
	if len(real) == 0 {
		repeated = []int{0}
	}
	if !l.Pad {
		return collate.Rows{From: repeated, Empty: len(real) == 0}
	}
	size := l.PaddedSize(batch)
	rows := collate.Rows{From: make([]int, size), Valid: make([]bool, size)}
	for _, row := range real {
		rows.From[row], rows.Valid[row] = row, true
	}
	next := 0
	for row, valid := range rows.Valid {
		if !valid {
			rows.From[row] = repeated[next%len(repeated)]
			next++
		}
	}
	return rows
}

func (w *worker) join(j *job, real []int) (record.Sample, error) {
	if j.joined != nil {
		return *j.joined, nil
	}
	layout := w.Layout
	if j.pending != nil {
		layout = feed.Layout{Size: len(j.inputs), Pad: true}
	}
	start, rows := time.Now(), rowsOf(real, layout, j.index)
	batch, err := j.builder.Finish(rows)
	w.Meters.of(batchStep).add(len(rows.From), time.Since(start))
	return batch, err
}

func (w *worker) assemble(j *job, real []int) (record.Sample, error) {
	batch, err := w.join(j, real)
	if misfit, ok := errors.AsType[*collate.Error](err); ok {
		return batch, &SampleError{Step: batchStep, Key: misfit.Key, Epoch: j.inputs[0].Pass, Err: misfit.Err}
	}
	if p := w.program.Load(); len(p.batch.units) > 0 {
		batch.Seed = feed.Ref{Pass: j.epoch}.Seed(w.Seed, op.Derive(uint64(j.index), uint64(w.Layout.Rank)))
		if batch, err = w.mapBatch(p, j, batch); err != nil {
			return batch, err
		}
	}
	if field, err := targets.Deliver(&batch, w.program.Load().plan.Batch.Size > 0); err != nil {
		key := cmp.Or(j.builder.KeyWith(field, targets.Astray), batch.Key)
		return batch, &SampleError{Step: batchStep, Key: key, Epoch: j.inputs[0].Pass, Err: err}
	}
	members.DropStored(&batch, nil)
	j.buffers.Adopt(&batch)
	slices.SortFunc(batch.Fields, func(a, b record.Field) int { return strings.Compare(a.Name, b.Name) })
	return batch, nil
}

// mapBatch runs the steps after batch. Their failures are never skipped.
func (w *worker) mapBatch(p *program, j *job, batch record.Sample) (record.Sample, error) {
	w.whole = j
	defer func() { w.whole = nil }()
	// Only what runs outside the engine can fail and be retried, and only that needs its input kept.
	foreign := slices.ContainsFunc(p.plan.BatchSteps, func(n *plan.Node) bool { return n.Step.Place != op.Builtin })
	var retries retry.Counter
	for {
		item := op.Item{Sample: batch}
		if item.Fields = slices.Clone(batch.Fields); foreign {
			item.Sample = batch.Share()
		}
		out := &w.runStage(&p.batch, []op.Item{item}, nil)[0]
		if out.Err == nil {
			for _, name := range []string{record.KeyField, plan.ValidField} {
				if v := batch.Get(name); v != nil && out.Get(name) == nil {
					out.Set(name, *v)
				}
			}
			return out.Sample, nil
		}
		if !foreign || !op.IsTransient(out.Err) || !retries.Again(w.life, batchStep) {
			return batch, failure(out, j.inputs[0].Pass)
		}
		w.Meters.retries.Add(1)
	}
}
