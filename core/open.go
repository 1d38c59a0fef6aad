package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Open checks the pipeline and opens its source. No sample is read before the first call that needs one,
// so that a Restore in between wastes no work.
func (s *Setup) Open(ctx context.Context, catalog *op.Catalog) (*Loader, error) {
	l := &Loader{
		setup: s, catalog: catalog, cpu: s.options.CPU, pool: &memory.Pool{MaxIdle: s.options.Memory / 8},
		meters: &exec.Meters{}, agreement: &agreement{job: s.job},
	}
	if s.options.WorldSize > 1 {
		s.revisions.Load().Agree = l.agreement.commit
	}
	if err := l.openData(ctx); err != nil {
		l.agreement.leave()
		return nil, err
	}
	l.life, l.end = context.WithCancel(context.Background())
	if s.shared != nil {
		context.AfterFunc(l.life, s.budget.Join(&s.shared.budget))
	}
	return l, nil
}

// openData binds the steps and opens the source, at the setup's revisions.
func (l *Loader) openData(ctx context.Context) (err error) {
	s := l.setup
	if l.written, err = plan.Build(s.doc, l.catalog, s.Env(), s.options.WorldSize > 1 && !s.options.Uneven); err != nil {
		return err
	}
	source := l.written.Source
	if l.dataset, err = source.Source.Open(ctx, source.Params, s.sourceEnv()); err != nil {
		if ctx.Err() != nil || op.IsTransient(err) || op.IsFatal(err) {
			return err
		}
		return source.Written.Wrap(err)
	}
	if err := l.prepare(ctx); err != nil {
		return errors.Join(err, l.dataset.Close())
	}
	s.budget.Charge(l.order.Weights.Size())
	return nil
}

// closeData undoes openData. No executor may be running.
func (l *Loader) closeData() error {
	if !l.closeSegments() {
		return errHung
	}
	l.setup.budget.Charge(-l.order.Weights.Size())
	return l.dataset.Close()
}

func (l *Loader) prepare(ctx context.Context) (err error) {
	l.written.Source.Info = l.dataset.Info()
	if err := l.written.Rebind(); err != nil {
		return err
	}
	if err := l.fitToStream(); err != nil {
		return err
	}
	l.essential, err = optimize.Outcome{Plan: l.written}.Apply(plan.Facts{},
		optimize.DropUnusedFields{}, optimize.FilterEarly{}, optimize.FilterAtIndexing{})
	if err != nil {
		return err
	}
	if l.order, err = l.index(ctx); err != nil {
		return err
	}
	if l.order.Len() == 0 {
		return l.written.Source.Written.Wrap(errors.New("there are no samples to read"))
	}
	if l.layout, err = l.layOut(cmp.Or(l.setup.doc.Lanes, l.setup.options.WorldSize)); err != nil {
		return err
	}
	if err := l.openReadings(); err != nil {
		return err
	}
	l.layout = l.deal(l.layout, l.reading, feed.Runs{})
	if err := l.checkBatchSize(); err != nil {
		return err
	}
	return l.pinSavedPlan()
}

// layOut deals the samples to ranks. Lanes matter only where the number of samples is not known.
func (l *Loader) layOut(lanes int) (feed.Layout, error) {
	o, p := l.setup.options, l.essential.Plan
	layout := feed.Layout{
		Samples: l.order.Len(), Size: max(p.Batch.Size, 1), Rank: o.Rank, World: o.WorldSize,
		DropLast: p.Batch.DropLast, Pad: p.Batch.Pad, Uneven: o.Uneven, StepsPerEpoch: o.StepsPerEpoch,
		LeastPadding: o.LeastPadding,
	}
	const choose = ", so ranks would run out at different steps. " +
		"To train, set steps_per_epoch (--steps-per-epoch); for one exact pass, set even=False (--even=false)"
	undecided := o.WorldSize > 1 && !o.Uneven && o.StepsPerEpoch == 0
	if l.streamed() {
		if undecided {
			return layout, p.Source.Written.Wrap(errors.New("a streamed source has no length" + choose))
		}
		const guess = 10_000
		samples := l.streamedSamples()
		layout.Samples, layout.Unsized, layout.Lanes = cmp.Or(samples, guess), samples == 0, lanes
	}
	for _, n := range p.Steps {
		if n.OneToOne() {
			continue
		}
		layout.Lanes = lanes
		switch {
		case n.Kind() == op.Stream && n.Step.NewStream == nil:
			return layout, n.Written.Wrap(errors.New("it must come before take"))
		case n.Is(plan.Take) && o.StepsPerEpoch > 0:
			return layout, n.Written.Wrap(errors.New("it ends the stream that steps_per_epoch needs to be endless; put it before the steps that change counts"))
		case undecided:
			return layout, n.Written.Wrap(errors.New("it changes the number of samples" + choose))
		}
	}
	switch {
	case layout.Lanes == 0:
	case lanes%o.WorldSize != 0:
		return layout, usage("%d lanes cannot be shared among %d ranks; the world size must divide the lanes", lanes, o.WorldSize)
	case layout.GlobalBatch()%int64(lanes) != 0:
		return layout, usage("a global batch of %d cannot be shared among %d lanes; the lanes must divide it", layout.GlobalBatch(), lanes)
	}
	return layout, l.checkEnough(layout)
}

// checkEnough refuses data that is too little for a layout to give each sample once.
func (l *Loader) checkEnough(layout feed.Layout) error {
	if batches, known := layout.Batches(); known && batches == 0 && layout.DropLast {
		return usage("drop_last would leave every epoch empty, since the %d samples do not fill one global batch of %d "+
			"(batch size times world size). Remove drop_last, or lower the batch size", layout.Samples, layout.GlobalBatch())
	}
	source := l.written.Source
	if !l.streamed() || source.Info.Shards >= layout.Lanes || len(source.Info.Parts) > 0 || source.Info.ShareRows {
		return nil
	}
	// In one exact pass, a lane with no shard only ends at once.
	var outcome string
	switch {
	case layout.StepsPerEpoch > 0:
		outcome = "lanes would repeat each other's samples"
	case layout.DropLast && layout.Lanes > layout.World:
		outcome = "batches would be short in spite of drop_last"
	default:
		return nil
	}
	return source.Written.Wrap(fmt.Errorf("there are fewer streamed shards (%d) than lanes (%d, by default one for each rank), so %s. "+
		"Remove `stream` to divide the shards by an index, or write more shards", source.Info.Shards, layout.Lanes, outcome))
}
