package core

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/fleet"
	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
	"github.com/cedar-engine/cedar-engine/core/internal/profile"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

func (l *Loader) offloads() bool {
	return l.setup.options.Peers != nil && l.setup.optimizes("offload")
}

func (l *Loader) offloadRule(p *plan.Plan, measured plan.Profile) optimize.Offload {
	return optimize.Offload{Plan: p, Profile: measured, Cores: l.setup.Workers(), Only: l.setup.options.RemoteOnly}
}

// remoteProgram is nil until the costs that decide the remote workers' share are measured.
func (l *Loader) remoteProgram(p *plan.Plan, measured plan.Profile) *fleet.Program {
	if measured == nil {
		return nil
	}
	return &fleet.Program{Plan: p, Dataset: l.dataset, Place: l.offloadRule(p, measured).Place}
}

// withTails adds to a profile what the offload rule needs beyond it, and stores that under key.
func (l *Loader) withTails(ctx context.Context, cfg exec.Config, key string, p *plan.Plan, measured plan.Profile) plan.Profile {
	if !l.offloads() {
		return measured
	}
	if tails := profile.UnmeasuredTails(p, measured); len(tails) > 0 {
		if sampler, err := l.sampler(ctx, cfg); err == nil { // Without them, steps count with their unfused times.
			measured = sampler.MeasureTails(ctx, p, tails, measured)
			profiles().Save(key, measured)
		}
	}
	return measured
}

// explainOffload adds the decisions for the first few workers, and marks the steps that the first to be used runs.
func (l *Loader) explainOffload(ctx context.Context, p *plan.Plan, measured plan.Profile, e *Explanation) {
	const listed, patience = 4, 10 * time.Second
	rule := l.offloadRule(p, measured)
	var peers []Peer
	if l.offloads() {
		peers, _ = l.setup.options.Peers.Watch()
	}
	if len(peers) == 0 {
		e.Rules = append(e.Rules, withoutWorkers(rule))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	shown := peers[:min(len(peers), listed)]
	cuts, decisions := make([]control.Cut, len(shown)), make([]plan.Decision, len(shown))
	links := fleet.NewLinkMeter()
	var group sync.WaitGroup
	for i, peer := range shown {
		group.Go(func() {
			worker, _, err := fleet.Handshake(ctx, peer, p, l.dataset, links)
			decisions[i] = plan.Decision{Rule: "offload", Reason: fmt.Sprint(err)}
			if err == nil {
				if running := l.fleet.Load(); running != nil {
					running.Amend(peer, &worker, p)
				}
				cuts[i], decisions[i] = rule.Place(worker, len(peers))
			}
			decisions[i].Reason = peer.Name() + ": " + decisions[i].Reason
		})
	}
	group.Wait()
	if len(peers) > listed {
		decisions[listed-1].Reason += fmt.Sprintf("; %d more workers are not shown", len(peers)-listed)
	}
	e.Rules = append(e.Rules, decisions...)
	if i := slices.IndexFunc(decisions, func(d plan.Decision) bool { return d.Applied }); i >= 0 {
		remote := plan.IDs(p.Steps[cuts[i].From:cuts[i].To])
		for at := 1; at < len(e.Steps); at++ {
			e.Steps[at].Remote = slices.Contains(remote, e.Steps[at].ID)
		}
	}
}

// withoutWorkers says whether it would be worth having some.
func withoutWorkers(rule optimize.Offload) plan.Decision {
	cut, d := rule.Place(control.Worker{Cores: 1, Link: control.UsualLink}, 1)
	if d.Reason = "no remote workers, and none would help"; d.Applied {
		d.Reason = fmt.Sprintf("no remote workers; they could take %.0f%% of the CPU time", 100*max(1-cut.Near/cut.Local, 0))
	}
	d.Applied = false
	return d
}
