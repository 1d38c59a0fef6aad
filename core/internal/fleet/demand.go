package fleet

import (
	"cmp"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
)

// restAfter is how long a trainer may leave its batches lying before it is taken to need no workers.
const restAfter = time.Minute

// demandMeter gathers the periods from which the demand for workers is worked out.
type demandMeter struct {
	estimate control.Demand
	// The present period: its start, the time waited before that, and the samples used and made remotely since.
	since        time.Time
	waitedBefore time.Duration
	used, remote int64
	lastDelivery time.Time
	// The last known figures of one worker, which stand in while there is none.
	rate, near float64
	ideal      *control.Cut // for a worker like one local core; nil until it is needed
}

// delivered records a batch that used up that many samples of the stage that workers share in.
func (f *Fleet) delivered(samples int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := &f.demand
	now := time.Now()
	d.lastDelivery = now
	d.used += samples
	if now.Sub(d.since) < control.DemandPeriod {
		return
	}
	waited := f.config.Meters.Read().Waited
	if !d.since.IsZero() && f.program != nil {
		period := f.supply()
		period.Elapsed = now.Sub(d.since)
		period.Waited = waited - d.waitedBefore
		period.Samples = d.used
		period.RemoteSamples = d.remote
		d.estimate.Observe(period)
	}
	d.since = now
	d.waitedBefore = waited
	d.used = 0
	d.remote = 0
}

// supply is the part of a period that says what local and remote workers can do.
func (f *Fleet) supply() control.Period {
	d := &f.demand
	if d.ideal == nil {
		reads := sourceIdentity(f.program.Plan.Source, f.program.Dataset) != ""
		cut, decision := f.program.Place(control.Worker{Cores: 1, Reads: reads, Link: control.UsualLink}, 1)
		d.ideal = &cut
		if decision.Applied {
			d.near = cut.Near
		}
	}
	local := cmp.Or(f.executor.Status().Cost, d.ideal.Local)
	if n := float64(len(f.active.workers)); n > 0 {
		d.rate = 0
		d.near = 0
		for _, w := range f.active.workers {
			d.rate += w.assignment.pace.Rate() / n
			d.near += w.assignment.pace.Near() / n
		}
	}
	if d.near == 0 || (d.near >= local && !f.remoteOnly) {
		return control.Period{}
	}
	cores := float64(f.config.Workers)
	period := control.Period{Workers: len(f.active.workers), Rate: cmp.Or(d.rate, 1/local), Limit: cores / d.near, Refused: len(f.workers) > 0}
	for _, w := range f.workers {
		period.Refused = period.Refused && w.unused
		period.Starting = period.Starting || (!w.unused && !w.answered)
	}
	if !f.remoteOnly {
		period.LocalRate = cores / local
	}
	return period
}

// expire lets the workers go if the trainer has stopped asking for batches.
func (d *demandMeter) expire(now time.Time) {
	if !d.since.IsZero() && now.Sub(d.lastDelivery) > restAfter {
		d.estimate.Rest()
		d.since = time.Time{}
	}
}
