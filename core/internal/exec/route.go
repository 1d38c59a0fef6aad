package exec

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// route is the trainer's side of a cut.
type route struct {
	stretch wire.Stretch
	// before makes the samples that are sent. It is nil if the worker reads them.
	before   *program
	after    stage
	oneToOne bool // the worker's steps
	// fills is the trainer's cache, if the worker stops at its point.
	fills *cache.View
}

type routeKey struct {
	from, to int
	reads    bool
}

// route compiles a cut, once. A cache point goes with the step before it.
func (f *fleet) route(cut control.Cut) *route {
	key, p := routeKey{cut.From, cut.To, cut.Reads}, f.program.Load()
	if r := f.routes[key]; r != nil {
		return r
	}
	first, end := stages.Movable(p.plan)
	steps, point, b := p.plan.Steps, p.plan.CachePoint(), stageBuilder{plan: p.plan, meters: f.Meters}
	r := &route{
		stretch:  wire.Stretch{From: cut.From, To: cut.To, CacheAt: min(point, cut.To)},
		after:    b.stage(steps[cut.To:end], f.Layout.Lanes == 0 || p.headless),
		oneToOne: (&plan.Plan{Steps: steps[cut.From:cut.To]}).OneToOne(),
	}
	if point == cut.To && !f.RemoteOnly {
		r.fills = p.cache
	}
	if !cut.Reads {
		r.before = &program{plan: p.plan, dataset: p.dataset, info: p.info, reading: p.reading}
		if point <= cut.From {
			r.before.cache, r.stretch.CacheAt = p.cache, -1
		}
		b.head(r.before, steps[first:cut.From], point, false)
		r.before.back = r.before.head
	}
	f.routes[key] = r
	return r
}

// shipment is one task's way to a remote worker and back. Its numbers are places among the task's inputs.
type shipment struct {
	request []byte // nil if there is nothing to send
	// sent holds the input of each sample in the request.
	sent []int
	// failed inputs are computed again locally, which gives the error that a local run would.
	failed []int
	// keys, by input, are where the results go in the trainer's cache, if they do.
	keys    []cache.Key
	result  wire.Result
	entries []record.Entry
}

// pack makes the request. After that the inputs' samples are not touched again, so they can be given to another worker.
func (w *worker) pack(ctx context.Context, t *terms) (s shipment, err error) {
	task := wire.Task{Stretch: t.route.stretch}
	task.Plan = t.plan
	// As in a local read, a sample's version is taken before its bytes.
	if c := t.route.fills; c != nil && c.HasRoom() && w.inputs[0].given == nil {
		for _, in := range w.inputs {
			s.keys = append(s.keys, c.Key(w.life, in.Index))
		}
	}
	var entries []record.Entry
	if t.route.before == nil {
		indexes := make([]int64, len(w.inputs))
		for i, in := range w.inputs {
			indexes[i], s.sent = in.Index, append(s.sent, i)
			task.Refs = append(task.Refs, [3]uint64{uint64(in.Index), uint64(in.Pass), in.Round})
		}
		if task.Seed, task.Proof = w.Seed, prove(w.life, w.program.Load().dataset, indexes); task.Proof == "" {
			return shipment{failed: s.sent}, nil // The local read will say what is wrong.
		}
	} else {
		w.produce(ctx, t.route.before, w.inputs, func(items []op.Item) {
			s.failed = failedSlots(items)
			entries = entriesOf(items, s.failed)
		})
		for _, e := range entries {
			s.sent = append(s.sent, int(e.Origin))
		}
	}
	if len(s.sent) > wire.MaxSamples {
		return shipment{failed: w.everyInput()}, nil
	}
	if len(s.sent) > 0 {
		samples := w.arena.Move()
		defer samples.Reset()
		s.request, err = wire.Encode(wire.Request{Task: &task}, entries, w.arena.Alloc)
	}
	return s, err
}

var errOtherData = errors.New("it does not see the same data, and will be sent the samples")

// open reads a reply, and checks that it fits the request.
func (s *shipment) open(reply []byte, r *route, decoder *record.Decoder) (err error) {
	if s.entries, err = wire.Decode(reply, &s.result, decoder); err != nil {
		return err
	}
	if s.result.Unproven {
		return errOtherData
	}
	misfit := errors.New("its answer does not fit the task")
	answers := make([]int, len(s.sent))
	for i, e := range s.entries {
		if int(e.Origin) >= len(s.sent) || (i > 0 && e.Origin < s.entries[i-1].Origin) {
			return misfit
		}
		answers[e.Origin]++
	}
	if slices.ContainsFunc(slices.Concat(s.result.Failed, s.result.Held), func(at int) bool { return at < 0 || at >= len(s.sent) }) {
		return misfit
	}
	for _, at := range s.result.Failed {
		answers[at]++
		s.failed = append(s.failed, s.sent[at])
	}
	if r.oneToOne && slices.ContainsFunc(answers, func(n int) bool { return n != 1 }) {
		return misfit
	}
	slices.Sort(s.failed)
	s.failed = slices.Compact(s.failed)
	return nil
}

// fill puts the items that a worker has made in the cache, and marks as held only the inputs that it took.
func (w *worker) fill(c *cache.View, keys []cache.Key) {
	for i := range w.inputs {
		w.inputs[i].held = false
	}
	for i := 0; i < len(w.items) && c.HasRoom(); i++ {
		it := &w.items[i]
		c.Put(keys[it.Slot], it, w.arena.Alloc)
		w.inputs[it.Slot].held = true
	}
}

// unpack takes a reply's samples through the rest of their stage. The caller must own the inputs.
func (w *worker) unpack(ctx context.Context, s *shipment, r *route) {
	w.attempted, w.items = w.inputs, w.items[:0]
	for _, e := range s.entries {
		slot := s.sent[e.Origin]
		if _, failed := slices.BinarySearch(s.failed, slot); !failed {
			e.Fields = slices.Clone(e.Fields)
			w.items = append(w.items, op.Item{Sample: e.Sample, Index: w.inputs[slot].Index, Slot: slot})
		}
	}
	if s.keys != nil {
		w.fill(r.fills, s.keys)
	}
	// A copy alone is brief, and need not queue behind local chunks.
	granted := len(r.after.units) > 0
	if granted && w.CPU.Acquire(ctx) != nil {
		return
	}
	start := time.Now()
	w.arena.Sweep(w.items)
	if items := w.runStage(&r.after, w.items, nil); troubled(items) == nil {
		w.keep(items)
	} else {
		s.failed = w.everyInput()
	}
	if w.spent.Compute += time.Since(start); granted {
		w.CPU.Release()
	}
}
