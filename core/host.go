package core

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

type (
	// Peer is the way to one remote worker, at whose end a Host answers.
	Peer = fleet.Peer
	// Peers is a set of remote workers, which may change at any time.
	Peers = fleet.Peers
)

// Host works for the loaders of one document on other machines. It follows their plans, and keeps a cache of its own.
type Host struct {
	stages fleet.Host
	end    context.CancelFunc
	store  *cache.Store // nil until a task needs it

	// segments are by the fields that they load. The stages call reader one at a time.
	segments map[string]*feed.Segments

	serving sync.RWMutex
	closed  bool
}

// Host makes the worker's end of a Peer. It needs neither the source nor every operator: it is sent the
// samples that it cannot read, and trainers keep the steps that it cannot run. The context bounds only the call.
func (s *Setup) Host(ctx context.Context, catalog *op.Catalog) *Host {
	o, h := s.options, &Host{segments: map[string]*feed.Segments{}}
	h.stages.Config = exec.Config{
		Workers: o.Workers, Budget: s.budget, Pool: &memory.Pool{MaxIdle: o.Memory / 8}, CPU: o.CPU, Meters: &exec.Meters{},
	}
	h.stages.Life, h.end = context.WithCancel(context.Background())
	if s.shared != nil {
		context.AfterFunc(h.stages.Life, s.budget.Join(&s.shared.budget))
	}
	h.stages.Follow = func(outline wire.Outline) (*plan.Plan, []string) { return outline.Follow(s.doc, catalog, s.Env()) }
	h.stages.Reader = func(source plan.Source) (op.Dataset, error) { return h.reader(s, source) }
	h.stages.Cache = sync.OnceValue(func() *cache.Store {
		h.store = s.openCache(false)
		return h.store
	})
	if err := h.openSource(ctx, s, catalog); err != nil {
		o.Log.Info("the source does not open here, so trainers will send its samples", "error", err)
	}
	return h
}

func (h *Host) openSource(ctx context.Context, s *Setup, catalog *op.Catalog) error {
	sourceOnly := *s.doc
	sourceOnly.Steps = nil
	p, err := plan.Build(&sourceOnly, catalog, s.Env(), false)
	if err != nil {
		return err
	}
	dataset, err := p.Source.Source.Open(ctx, p.Source.Params, s.Env())
	if err == nil {
		h.stages.Source, h.stages.Dataset = p.Source, dataset
	}
	return err
}

func (h *Host) reader(s *Setup, source plan.Source) (_ op.Dataset, err error) {
	dataset, fields := h.stages.Dataset, fmt.Sprintf("%#v", source.Fields)
	if h.segments[fields] == nil {
		h.segments[fields], err = s.openSegments(dataset, dataset.Info().Segments, source, h.stages.Config.Meters.Retried)
	}
	return h.segments[fields].Reader(dataset), err
}

// Answer serves one Peer.Call, with the reply in one buffer from alloc. The request must start at a
// multiple of record.FrameAlign. Any number of calls may run at once.
func (h *Host) Answer(ctx context.Context, request []byte, alloc func(n int) []byte) ([]byte, error) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	if h.closed {
		return nil, errors.New("the worker is closed")
	}
	return h.stages.Answer(ctx, request, alloc)
}

// Close interrupts the answers in progress and waits for them.
func (h *Host) Close() error {
	h.end()
	h.serving.Lock()
	defer h.serving.Unlock()
	if h.closed {
		return nil
	}
	if h.closed = true; h.store != nil {
		h.store.Close()
	}
	if h.stages.Dataset == nil {
		return nil
	}
	for _, segments := range h.segments {
		if !exec.Returns(segments.Close) {
			return errHung
		}
	}
	return h.stages.Dataset.Close()
}
