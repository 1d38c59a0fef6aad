package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// keptPlans bounds a host's plans, and the runners made from them. A trainer whose plan is gone shakes hands again.
const keptPlans = 64

// Host is a remote worker's end: it answers requests with the code that local workers run.
type Host struct {
	// Config needs only Workers, Budget, Pool, CPU and Meters.
	Config exec.Config
	// Life bounds the kernels, so that a trainer that goes away kills no plugin in mid-call.
	Life   context.Context
	Follow func(wire.Outline) (*plan.Plan, []string)
	// Dataset is nil if the Source cannot be opened here.
	Source  plan.Source
	Dataset op.Dataset
	// Reader gives any sample of the Dataset, with the fields that a source wants.
	Reader func(plan.Source) (op.Dataset, error)
	Cache  func() *cache.Store

	mu      sync.Mutex
	plans   map[string]*plan.Plan
	runners map[hostedStage]*exec.Runner
}

type hostedStage struct {
	wire.StepRange
	reads bool
}

// Answer serves one request. Any number may be served at once.
func (h *Host) Answer(ctx context.Context, message []byte, alloc func(int) []byte) ([]byte, error) {
	var request wire.Request
	entries, err := wire.Decode(message, &request, new(record.Decoder))
	switch {
	case err != nil:
		return nil, err
	case request.Handshake != nil:
		return wire.Encode(h.handshake(ctx, request.Handshake), nil, alloc)
	case request.Task != nil:
		return h.perform(ctx, request.Task, entries, alloc)
	case request.Echo < 0 || request.Echo > wire.MaxEcho:
		return nil, fmt.Errorf("an echo has at most %d bytes", wire.MaxEcho)
	}
	echo := alloc(request.Echo)
	clear(echo)
	return echo, nil
}

func (h *Host) handshake(ctx context.Context, g *wire.Handshake) wire.HandshakeReply {
	p, refusals := h.Follow(g.Outline)
	text, _ := json.Marshal(g.Outline) // It has just been read from JSON.
	offer := wire.HandshakeReply{Plan: plan.Hash(string(text)), Cores: h.Config.Workers, Refusals: refusals}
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

// runner compiles some steps of a plan, once.
func (h *Host) runner(s hostedStage) (*exec.Runner, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if compiled := h.runners[s]; compiled != nil {
		return compiled, nil
	}
	p := h.plans[s.Plan]
	if p == nil {
		return nil, errors.New("the worker has not been given this plan")
	}
	if s.From < 0 || s.From > s.To || s.To > len(p.Steps) || (s.reads && s.From > 0) || slices.Contains(p.Steps[s.From:s.To], nil) {
		return nil, fmt.Errorf("the worker cannot run the steps from %d up to %d", s.From, s.To)
	}
	steps := exec.Steps{Plan: p, Nodes: p.Steps[s.From:s.To], CacheAt: s.CacheAt - s.From}
	var source plan.Source
	var versions op.Versioned
	if s.reads {
		versions = h.Dataset.(op.Versioned)
		source = h.Source
		source.Fields = p.Source.Fields
		var err error
		if steps.Dataset, err = h.Reader(source); err != nil {
			return nil, err
		}
	}
	cacheable := (&plan.Plan{Steps: steps.Nodes}).Cacheable()
	if s.Prepares && steps.CacheAt == cacheable && (&plan.Plan{Steps: steps.Nodes}).Preparable() != nil {
		steps.Prepares, steps.Results = true, exec.ResultsFingerprint(source, steps.Nodes[:steps.CacheAt+1])
		steps.Cache = h.Cache().MemoryView(versions, steps.Results)
	} else if steps.CacheAt >= 0 && steps.CacheAt <= cacheable && (s.reads || steps.CacheAt > 0) {
		steps.Results = exec.ResultsFingerprint(source, steps.Nodes[:steps.CacheAt])
		steps.Cache = h.Cache().View(versions, steps.Results, "work for a trainer")
	}
	if formats := exec.SeekIndexFormats(steps.Nodes); s.SeekIndexes && formats != "" {
		steps.SeekIndexes = h.Cache().SeekIndexes(plan.Hash(formats, source.Fingerprint()), "", "seek indexes for a trainer", s.SeekIndexBytes)
	}
	if h.runners == nil || len(h.runners) >= keptPlans {
		h.runners = map[hostedStage]*exec.Runner{}
	}
	h.runners[s] = exec.NewRunner(h.Life, h.Config, steps)
	return h.runners[s], nil
}

func (h *Host) perform(ctx context.Context, task *wire.Task, given []record.Entry, alloc func(int) []byte) ([]byte, error) {
	reads := len(task.Refs) > 0
	if n := len(task.Refs) + len(given); n == 0 || n > wire.MaxSamples || (reads && len(given) > 0) {
		return nil, fmt.Errorf("a task names or holds from 1 to %d samples", wire.MaxSamples)
	}
	var refs []feed.Ref
	var indexes []int64
	for _, ref := range task.Refs {
		indexes = append(indexes, int64(ref[0]))
		refs = append(refs, feed.Ref{Pick: shuffle.Pick{Index: int64(ref[0]), Round: ref[2]}, Pass: int64(ref[1])})
	}
	if reads && !h.proves(ctx, indexes, task.Proof) {
		return wire.Encode(wire.Result{Unproven: true}, nil, alloc)
	}
	runner, err := h.runner(hostedStage{task.StepRange, reads})
	if err != nil {
		return nil, err
	}
	return runner.Run(ctx, task.Seed, refs, given, func(out exec.Output) ([]byte, error) {
		return wire.Encode(resultOf(out), out.Samples, alloc)
	})
}

func resultOf(out exec.Output) wire.Result {
	result := wire.Result{Failed: out.Failed, Held: out.Cached, Read: out.Spent.Read, Queued: out.Spent.Queued, Compute: out.Spent.Compute}
	if it := out.FirstFailed; it != nil {
		result.Cause = &wire.Cause{Step: it.FailedStep, Error: fmt.Sprintf("%.2000s", it.Err), Transient: op.IsTransient(it.Err)}
	}
	return result
}
