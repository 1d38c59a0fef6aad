package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	handshakeTimeout = time.Minute
	// The pause before a handshake doubles with each fault in a row. A worker of no use is tried again
	// too, since its link may have been busy when it was measured.
	firstPause, unusedPause, longestPause = 50 * time.Millisecond, 2 * time.Second, time.Minute
)

// assignment is what a handshake has settled.
type assignment struct {
	plan  string // the worker's name for it
	split *split
	pace  *control.Pace
}

// keepConnected shakes hands with a worker, and again after each fault, for as long as it is listed.
func (f *Fleet) keepConnected(ctx context.Context, w *worker) {
	for {
		if f.connect(ctx, w) {
			select {
			case <-w.reconnect:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(f.backOff(w)):
		case <-ctx.Done():
			return
		}
	}
}

// backOff counts a fault, and returns the pause before the next handshake.
func (f *Fleet) backOff(w *worker) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	pause := firstPause
	if w.unused {
		pause = unusedPause
	}
	pause = min(pause<<min(w.faults, 16), longestPause)
	w.faults++
	return pause
}

// connect shakes hands, asks the offload rule what the worker should do, and reports whether that is anything.
func (f *Fleet) connect(ctx context.Context, w *worker) bool {
	described, name, err := Handshake(ctx, w.peer, f.program.Plan, f.program.Dataset, f.linkOf)
	var cut control.Cut
	var decision plan.Decision
	if err == nil {
		f.mu.Lock()
		workers := max(len(f.workers), 1)
		w.limits.amend(&described, f.program.Plan)
		f.mu.Unlock()
		cut, decision = f.program.Place(described, workers)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	first := !w.contacted
	w.contacted = true
	w.unused = err == nil && !decision.Applied
	switch {
	case ctx.Err() != nil:
	case decision.Applied:
		f.log.Debug("using a remote worker", "worker", w.peer.Name(), "it", decision.Reason)
		w.assignment = &assignment{plan: name, split: f.split(cut), pace: control.NewPace(described, cut)}
	case first && err != nil:
		f.log.Warn("a remote worker does not take the plan", "worker", w.peer.Name(), "error", err)
	case first:
		f.log.Info("not using a remote worker", "worker", w.peer.Name(), "reason", decision.Reason)
	}
	f.rebalance()
	return w.assignment != nil
}

// Handshake hands a plan to a worker and measures the link. It also returns the worker's name for the plan.
func Handshake(ctx context.Context, peer Peer, p *plan.Plan, dataset op.Dataset, measure LinkMeter) (control.Worker, string, error) {
	const mostCores = 1 << 12
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	hello := wire.Handshake{Outline: wire.OutlineOf(p), Source: sourceIdentity(p.Source, dataset)}
	if hello.Source != "" {
		last := dataset.Info().Len - 1
		hello.Indexes = []int64{0, last / 2, last}
		hello.Proof = prove(ctx, dataset, hello.Indexes)
	}
	var offer wire.HandshakeReply
	reply, _, err := ask(ctx, peer, wire.Request{Handshake: &hello})
	if err == nil {
		_, err = wire.Decode(reply, &offer, new(record.Decoder))
	}
	if err == nil && (offer.Cores < 1 || len(offer.Refusals) != len(p.Steps)) {
		err = errors.New("its answer does not fit the plan")
	}
	worker := control.Worker{Cores: min(offer.Cores, mostCores), Reads: offer.Reads && hello.Source != "", Refusals: offer.Refusals}
	if err == nil {
		worker.Link, err = measure(ctx, peer)
	}
	return worker, offer.Plan, err
}

func ask(ctx context.Context, peer Peer, request wire.Request) (reply []byte, elapsed time.Duration, err error) {
	message, err := wire.Encode(request, nil, record.NewAligned)
	if err != nil {
		return nil, 0, err
	}
	start := time.Now()
	reply, err = peer.Call(ctx, message, record.NewAligned)
	return reply, time.Since(start), err
}
