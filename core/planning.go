package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
	"github.com/cedar-engine/cedar-engine/core/internal/profile"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// sampler measures plans outside any run. It may be called outside the loader's turn, with a cfg from inside.
func (l *Loader) sampler(ctx context.Context, cfg exec.Config) (profile.Sampler, error) {
	sampler := profile.Sampler{Dataset: cfg.Segments.Reader(l.dataset), Order: cfg.Order, CPU: l.cpu, Budget: l.setup.budget}
	if l.streamed() {
		first, err := l.excerpt(ctx, cfg, cfg.Order.Unshuffled(), PreviewOptions{Count: profile.Samples})
		if err != nil {
			return sampler, err
		}
		sampler.Dataset, sampler.Order = first, shuffle.Order{Info: first.Info()}
	}
	return sampler, nil
}

// measure profiles a plan's first n steps. Counting is as in profile.Sampler.
func (l *Loader) measure(ctx context.Context, p *plan.Plan, n int, counting bool) (plan.Profile, error) {
	sampler, err := l.sampler(ctx, l.config())
	if err != nil {
		return nil, err
	}
	sampler.Counting = counting
	measured, err := sampler.Measure(ctx, p, n)
	// A streamed source is measured on samples that are already loaded, which is most of an iterable's work.
	if timed, ok := l.dataset.(interface{ LoadNanos() float64 }); ok && measured != nil {
		source := measured[op.SourceStep]
		source.Nanos += timed.LoadNanos()
		measured[op.SourceStep] = source
	}
	return measured, err
}

// decideOrder settles any_order, which is the one choice that changes bytes and so is made only once.
func (l *Loader) decideOrder(ctx context.Context) (optimize.Outcome, error) {
	if l.ordered != nil {
		return *l.ordered, nil
	}
	var rules []plan.Rule
	if l.setup.optimizes("reorder") {
		rules = append(rules, optimize.ReorderAnyOrder{Sizes: func(p *plan.Plan, n int) (plan.Profile, error) {
			return l.measure(ctx, p, n, true)
		}})
	}
	ordered, err := l.reorder(l.layout, rules...)
	if err == nil {
		l.ordered = &ordered
	}
	return ordered, err
}

// enterOrdered is enter for a call that needs any_order decided.
func (l *Loader) enterOrdered(ctx context.Context) (_ context.Context, ordered optimize.Outcome, leave func(), err error) {
	if ctx, leave, err = l.enter(ctx); err != nil {
		return nil, ordered, nil, err
	}
	if ordered, err = l.decideOrder(ctx); err != nil {
		leave()
		return nil, ordered, nil, err
	}
	return ctx, ordered, leave, nil
}

// reorder applies rules to the essential plan, bound for a layout's lanes.
func (l *Loader) reorder(layout feed.Layout, rules ...plan.Rule) (optimize.Outcome, error) {
	base := l.essential
	if base.Plan = base.Plan.Clone(); layout.Lanes > 0 {
		base.Plan.Lanes, base.Plan.LaneShare = layout.Lanes, base.Plan.Batch.Size*layout.World/layout.Lanes
		if err := base.Plan.Rebind(); err != nil {
			return base, err
		}
	}
	return base.Apply(plan.Facts{}, rules...)
}

// physical applies the rules that keep every byte. Measured is nil until the steps have been profiled.
func (l *Loader) physical(ordered optimize.Outcome, measured plan.Profile) (optimize.Outcome, error) {
	var rules []plan.Rule
	if l.setup.optimizes("reorder") {
		rules = append(rules, optimize.CropEarly{})
	}
	rules = append(rules, l.setup.options.Rules...)
	if l.setup.optimizes("fuse") && (l.saved == nil || l.saved.Fuse) {
		rules = append(rules, optimize.FuseSteps{})
	}
	if l.setup.optimizes("columns") {
		rules = append(rules, l.columnsRule())
	}
	if l.indexing != nil {
		rules = append(rules, *l.indexing)
	}
	if l.caching != nil {
		rules = append(rules, l.setup.agreeOnCache(*l.caching))
	}
	return ordered.Apply(plan.Facts{Profile: measured}, rules...)
}

func (l *Loader) columnsRule() (rule optimize.KeepColumns) {
	switch {
	case l.offloads():
		rule.Unable = "remote workers take single samples"
	case len(l.setup.options.Rules) > 0:
		rule.Unable = "the program's own rules may change the steps under way"
	case l.saved != nil && l.saved.CacheAfter != "":
		rule.Unable = "the saved plan caches single samples"
	}
	return rule
}

// prepareCache opens the store, if the run can use one, and settles the rules that fill it. It must
// come before the first physical plan.
func (l *Loader) prepareCache() {
	s := l.setup
	if l.caching != nil || l.indexing != nil {
		return
	}
	samples := &optimize.CachePrefix{Samples: min(l.order.Len(), l.order.Info.Len)}
	if l.saved != nil {
		samples.Pinned = &l.saved.CacheAfter
	}
	if _, versioned := l.dataset.(op.Versioned); l.streamed() {
		samples.Unable = "the source is streamed"
	} else if !versioned || l.written.Source.Info.Random {
		samples.Unable = "the source cannot tell whether a sample has changed"
	}
	if s.optimizes("cache") {
		l.caching = samples
	}
	// An index goes by a file's content, and so serves any source.
	indexes := &optimize.SeekIndex{Samples: samples.Samples, Alone: l.caching == nil || samples.Unable != ""}
	if s.optimizes("index") && exec.SeekIndexFormats(l.essential.Plan.Steps) != "" {
		l.indexing = indexes
	}
	if indexes.Alone && l.indexing == nil {
		return
	}
	store := s.openCache(s.options.Epochs == 1 && s.options.StepsPerEpoch == 0 && l.order.Len() <= l.order.Info.Len && l.order.Weights == nil)
	l.store.Store(store)
	if indexes.Memory, indexes.Disk = store.Capacity(); indexes.Memory+indexes.Disk == 0 {
		indexes.Unable = "no memory or folder is set aside for it"
		if s.cacheMemory > 0 {
			indexes.Unable = "a single epoch reads no sample twice"
		}
	}
	samples.Memory, samples.Disk, samples.Unable = indexes.Memory, indexes.Disk, cmp.Or(samples.Unable, indexes.Unable)
}

// program pairs a plan with the source and the cache.
func (l *Loader) program(p *plan.Plan) exec.Program {
	program := exec.Program{Plan: p, Dataset: l.reader()}
	if point := p.CachePoint(); point >= 0 && l.store.Load() != nil {
		if dataset, versioned := l.dataset.(op.Versioned); versioned {
			label := fmt.Sprintf("%s, after %s", l.setup.doc.Path, p.CacheAfter)
			if p.Prepares() {
				program.Cache = l.store.Load().MemoryView(dataset, exec.ResultsFingerprint(p.Source, p.Steps[:point+1]))
			} else {
				program.Cache = l.store.Load().View(dataset, exec.ResultsFingerprint(p.Source, p.Steps[:point]), label)
			}
			if !l.requested {
				program.Cache.RememberKeys(l.place(p))
			}
		}
	}
	if p.SeekIndexes && l.store.Load() != nil {
		fingerprint := plan.Hash(exec.SeekIndexFormats(p.Steps), p.Source.Fingerprint())
		program.SeekIndexes = l.store.Load().SeekIndexes(fingerprint, p.Source.Info.Fingerprint, l.setup.doc.Path+", seek indexes", p.SeekIndexBytes)
	}
	return program
}

// adopt makes a plan the running one.
func (l *Loader) adopt(chosen optimize.Outcome, measured plan.Profile) exec.Program {
	l.running.Store(new(func() *Explanation { return l.describe(chosen, measured) }))
	return l.program(chosen.Plan)
}

// profileKey also covers where the data lies, since that decides how fast it is read.
func (l *Loader) profileKey(p *plan.Plan) string {
	return plan.Hash(exec.ResultsFingerprint(p.Source, p.Steps), p.Source.Info.Fingerprint, l.setup.doc.Dir, fmt.Sprint(p.Source.Params)+exec.SeekIndexFormats(p.Steps))
}

func profiles() profile.Store { return profile.Store{Dir: storage.CacheDir()} }

// start makes the executor. If a rule wants costs that are not stored, the run's own first samples
// are measured, step by step, and the plan is then replaced under way.
func (l *Loader) start(ctx context.Context) (*exec.Executor, error) {
	ordered, err := l.decideOrder(ctx)
	if err != nil {
		return nil, err
	}
	l.prepareCache()
	if err := l.checkDeterminism(ctx, ordered.Plan); err != nil {
		return nil, err
	}
	key := l.profileKey(ordered.Plan)
	stored := profiles().Load(key)
	if stored == nil && l.offloads() && l.setup.options.RemoteOnly {
		// Otherwise local workers would run ahead with many batches while the first samples are measured.
		// A fault here is left for the run to meet, and to report at its own batch.
		if _, measured, err := l.measuredPlan(ctx, false); err == nil {
			stored = measured
		}
	}
	chosen, err := l.physical(ordered, stored)
	if err != nil {
		return nil, err
	}
	cfg := l.config()
	stored = l.withTails(ctx, cfg, key, chosen.Plan, stored)
	e := exec.New(cfg, l.adopt(chosen, stored), l.position)
	var remote *fleet.Fleet
	if l.offloads() {
		remote = fleet.New(e, l.setup.options.Peers, l.setup.options.RemoteOnly, l.remoteProgram(chosen.Plan, stored))
	}
	l.fleet.Store(remote)
	l.executor.Store(e)
	wantsCosts := l.offloads() || len(l.setup.options.Rules) > 0 || (l.caching != nil && l.caching.Unable == "" && (l.saved == nil || chosen.Plan.SeekIndexes))
	if stored != nil || !wantsCosts || chosen.Plan.Columns {
		return e, nil
	}
	probe, err := l.probe(chosen.Plan, func(measured plan.Profile) {
		if measured != nil {
			profiles().Save(key, measured)
		}
		better, err := l.physical(ordered, measured)
		if err != nil || !sameStages(better.Plan, chosen.Plan) {
			l.setup.options.Log.Warn("keeping the first plan, since the measured one cannot take over a running loader", "error", err)
			better = chosen
		}
		measured = l.withTails(l.life, cfg, key, better.Plan, measured)
		e.Swap(l.adopt(better, measured))
		if remote != nil {
			remote.SetProgram(l.remoteProgram(better.Plan, measured))
		}
		l.pool.Trim() // Unfused steps need buffers that fused ones do not.
	})
	if err == nil {
		e.Swap(probe)
	}
	return e, err
}

// probe is p unfused and under a recorder, which calls done once it has seen enough.
func (l *Loader) probe(p *plan.Plan, done func(plan.Profile)) (exec.Program, error) {
	p = p.Clone()
	p.Fuse = false
	if err := p.Rebind(); err != nil {
		return exec.Program{}, err
	}
	last := op.SourceStep
	if front, _, _ := stages.Cut(p); len(p.Steps) > 0 && p.OneToOne() {
		last = p.Steps[len(p.Steps)-1].ID
	} else if len(front) > 0 {
		last = front[len(front)-1].ID
	}
	var recorder profile.Recorder
	var once sync.Once
	enough := int(min(profile.Samples, l.layout.Samples))
	recorder.Observed = func(step string, samples int) {
		// A filter may let few samples reach the last step.
		if (step == last && samples >= enough) || samples >= 16*enough {
			once.Do(func() { l.background.Go(func() { done(recorder.Profile()) }) })
		}
	}
	program := l.program(p)
	program.Dataset, program.Instrument = recorder.Dataset(program.Dataset), recorder.Instrument
	return program, nil
}

func sameStages(a, b *plan.Plan) bool {
	tail := func(p *plan.Plan) string {
		if p.OneToOne() {
			return "one to one"
		}
		_, serial, back := stages.Cut(p)
		return strings.Join(plan.IDs(slices.Concat(serial, back)), "\n")
	}
	return tail(a) == tail(b)
}
