package exec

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
	greetingTimeout = time.Minute
	// The pause before a greeting doubles with each fault in a row. A worker of no use is greeted again
	// too, since its link may have been busy when it was measured.
	firstPause, unusedPause, longestPause = 50 * time.Millisecond, 2 * time.Second, time.Minute
)

// tend greets a worker, and again after each fault, for as long as it is listed.
func (f *fleet) tend(ctx context.Context, p *remote) {
	for {
		program := f.program.Load()
		worker, name, err := Greet(ctx, p.peer, program.plan, program.dataset, f.gauge)
		pause := unusedPause
		if f.settle(ctx, p, worker, name, err) {
			select {
			case <-p.regreet:
			case <-ctx.Done():
			}
		}
		f.mu.Lock()
		if !p.unused {
			pause = firstPause
		}
		pause = min(pause<<min(p.faults, 16), longestPause)
		p.faults++
		f.mu.Unlock()
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// settle asks the offload rule what a greeted worker should do, and reports whether that is anything.
func (f *fleet) settle(ctx context.Context, p *remote, worker control.Worker, name string, err error) bool {
	var cut control.Cut
	var decision plan.Decision
	f.mu.Lock()
	workers := len(f.remotes)
	if err == nil {
		p.amend(&worker, f.program.Load().plan)
	}
	f.mu.Unlock()
	if err == nil {
		cut, decision = f.program.Load().place(worker, max(workers, 1))
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.tally()
	first := !p.greeted
	switch p.greeted, p.unused = true, err == nil && !decision.Applied; {
	case ctx.Err() != nil:
	case decision.Applied:
		f.Log.Debug("using a remote worker", "worker", p.peer.Name(), "it", decision.Reason)
		p.terms = &terms{plan: name, route: f.route(cut), pace: control.NewPace(worker, cut)}
	case first && err != nil:
		f.Log.Warn("a remote worker does not take the plan", "worker", p.peer.Name(), "error", err)
	case first:
		f.Log.Info("not using a remote worker", "worker", p.peer.Name(), "reason", decision.Reason)
	}
	return p.terms != nil
}

// Greet hands a plan to a worker and gauges the link. It also returns the worker's name for the plan.
func Greet(ctx context.Context, peer Peer, p *plan.Plan, dataset op.Dataset, gauge Gauge) (control.Worker, string, error) {
	const mostCores = 1 << 12
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	greeting := wire.Greeting{Outline: wire.OutlineOf(p), Source: sourceIdentity(p.Source, dataset)}
	if last := dataset.Info().Len - 1; greeting.Source != "" {
		greeting.Indexes = []int64{0, last / 2, last}
		greeting.Proof = prove(ctx, dataset, greeting.Indexes)
	}
	var offer wire.Offer
	reply, _, err := ask(ctx, peer, wire.Request{Greeting: &greeting})
	if err == nil {
		_, err = wire.Decode(reply, &offer, new(record.Decoder))
	}
	if err == nil && (offer.Cores < 1 || len(offer.Refusals) != len(p.Steps)) {
		err = errors.New("its answer does not fit the plan")
	}
	worker := control.Worker{Cores: min(offer.Cores, mostCores), Reads: offer.Reads && greeting.Source != "", Refusals: offer.Refusals}
	if err == nil {
		worker.Link, err = gauge(ctx, peer)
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
