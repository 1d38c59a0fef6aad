package exec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// keptPlans bounds a host's plans, and the programs made from them. A trainer whose plan is gone greets again.
const keptPlans = 64

// Host is a remote worker's end: it answers requests with the code that local workers run.
type Host struct {
	// Config needs only Workers, Budget, Pool, CPU and Meters.
	Config
	// Life bounds the kernels, so that a trainer that goes away kills no plugin in mid-call.
	Life   context.Context
	Follow func(wire.Outline) (*plan.Plan, []string)
	// Dataset is nil if the Source cannot be opened here.
	Source  plan.Source
	Dataset op.Dataset
	Cache   func() *cache.Store

	mu       sync.Mutex
	plans    map[string]*plan.Plan
	programs map[hostedStage]*program
}

type hostedStage struct {
	wire.Stretch
	reads bool
}

// Answer serves one request. Any number may be served at once.
func (h *Host) Answer(ctx context.Context, message []byte, alloc func(int) []byte) ([]byte, error) {
	var request wire.Request
	entries, err := wire.Decode(message, &request, new(record.Decoder))
	switch {
	case err != nil:
		return nil, err
	case request.Greeting != nil:
		return wire.Encode(h.greet(ctx, request.Greeting), nil, alloc)
	case request.Task != nil:
		return h.perform(ctx, request.Task, entries, alloc)
	case request.Echo < 0 || request.Echo > wire.MaxEcho:
		return nil, fmt.Errorf("an echo has at most %d bytes", wire.MaxEcho)
	}
	echo := alloc(request.Echo)
	clear(echo)
	return echo, nil
}

func (h *Host) greet(ctx context.Context, g *wire.Greeting) wire.Offer {
	p, refusals := h.Follow(g.Outline)
	text, _ := json.Marshal(g.Outline) // It has just been read from JSON.
	offer := wire.Offer{Plan: plan.Hash(string(text)), Cores: h.Workers, Refusals: refusals}
	offer.Reads = g.Source != "" && g.Source == sourceIdentity(h.Source, h.Dataset) && h.proves(ctx, g.Indexes, g.Proof)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.plans == nil || len(h.plans) >= keptPlans {
		h.plans = map[string]*plan.Plan{}
	}
	h.plans[offer.Plan] = p
	return offer
}

func (h *Host) proves(ctx context.Context, indexes []int64, proof string) bool {
	return proof != "" && len(indexes) <= wire.MaxSamples && sourceIdentity(h.Source, h.Dataset) != "" && prove(ctx, h.Dataset, indexes) == proof
}

// program compiles a stretch of a plan, once.
func (h *Host) program(s hostedStage) (*program, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if compiled := h.programs[s]; compiled != nil {
		return compiled, nil
	}
	p := h.plans[s.Plan]
	if p == nil {
		return nil, errors.New("the worker has not been given this plan")
	}
	if s.From < 0 || s.From > s.To || s.To > len(p.Steps) || (s.reads && s.From > 0) || slices.Contains(p.Steps[s.From:s.To], nil) {
		return nil, fmt.Errorf("the worker cannot run the steps from %d up to %d", s.From, s.To)
	}
	out := &program{plan: p, reading: h.Meters.of(op.SourceStep)}
	if s.reads {
		out.dataset, out.info = h.Dataset, h.Dataset.Info()
	}
	steps, point := p.Steps[s.From:s.To], s.CacheAt-s.From
	if point >= 0 && point <= (&plan.Plan{Steps: steps}).Cacheable() && (s.reads || point > 0) {
		source, versions := plan.Source{}, op.Versioned(nil)
		if s.reads {
			source, versions = h.Source, h.Dataset.(op.Versioned)
			source.Fields = p.Source.Fields
		}
		out.results = ResultsFingerprint(source, steps[:point])
		out.cache = h.Cache().View(versions, out.results, "work for a trainer")
	}
	stageBuilder{p, h.Meters, nil}.head(out, steps, point, false)
	if h.programs == nil || len(h.programs) >= keptPlans {
		h.programs = map[hostedStage]*program{}
	}
	h.programs[s] = out
	return out, nil
}

func (h *Host) perform(ctx context.Context, task *wire.Task, given []record.Entry, alloc func(int) []byte) ([]byte, error) {
	inputs, indexes, err := inputsOf(task, given)
	if err != nil {
		return nil, err
	}
	reads := len(indexes) > 0
	if reads && !h.proves(ctx, indexes, task.Proof) {
		return wire.Encode(wire.Result{Unproven: true}, nil, alloc)
	}
	p, err := h.program(hostedStage{task.Stretch, reads})
	if err != nil {
		return nil, err
	}
	e := &Executor{Config: h.Config, life: h.Life}
	e.Seed = task.Seed
	w := e.hire()
	defer w.arena.Reset()
	w.parcel = &parcel{}
	var items []op.Item
	if !w.produce(ctx, p, inputs, func(made []op.Item) { items = made }) {
		return nil, ctx.Err()
	}
	result := wire.Result{Read: w.spent.Read, Queued: w.spent.Queued, Compute: w.spent.Compute, Failed: failedSlots(items), Cause: causeOf(items)}
	for i, in := range inputs {
		if in.held {
			result.Held = append(result.Held, i)
		}
	}
	return wire.Encode(result, entriesOf(items, result.Failed), alloc)
}

func inputsOf(task *wire.Task, given []record.Entry) (inputs []input, indexes []int64, err error) {
	if n := len(task.Refs) + len(given); n == 0 || n > wire.MaxSamples || (len(task.Refs) > 0 && len(given) > 0) {
		return nil, nil, fmt.Errorf("a task names or holds from 1 to %d samples", wire.MaxSamples)
	}
	for _, ref := range task.Refs {
		indexes = append(indexes, int64(ref[0]))
		inputs = append(inputs, input{Ref: Ref{shuffle.Pick{Index: int64(ref[0]), Round: ref[2]}, int64(ref[1])}})
	}
	for i := range given {
		inputs = append(inputs, input{given: &given[i].Sample})
	}
	return inputs, indexes, nil
}

// failedSlots lists, in rising order, the inputs that have a failed item.
func failedSlots(items []op.Item) (slots []int) {
	for i := range items {
		if items[i].Err != nil {
			slots = append(slots, items[i].Slot)
		}
	}
	return slices.Compact(slots)
}

// entriesOf lists the live items of the inputs that have not failed.
func entriesOf(items []op.Item, failed []int) []record.Entry {
	entries := make([]record.Entry, 0, len(items))
	for i := range items {
		if _, lost := slices.BinarySearch(failed, items[i].Slot); !lost && items[i].Live() {
			entries = append(entries, record.Entry{Sample: items[i].Sample, Origin: uint32(items[i].Slot)})
		}
	}
	return entries
}
