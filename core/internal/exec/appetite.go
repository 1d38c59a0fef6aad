package exec

import (
	"cmp"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
)

// restAfter is how long a trainer may leave its batches lying before it is taken to need no workers.
const restAfter = time.Minute

// appetite gathers the periods from which the demand for workers is worked out.
type appetite struct {
	demand control.Demand
	// The present period: its start, the time waited before that, and the samples used and made remotely since.
	since        time.Time
	waitedBefore time.Duration
	used, made   int64
	delivery     time.Time // the last
	// The last known figures of one worker, which stand in while there is none.
	rate, near float64
	ideal      *control.Cut // for a worker like one local core; nil until it is needed
}

// delivered records a batch that used up that many samples of the stage that workers share in.
func (f *fleet) delivered(samples int64, now time.Time) {
	f.delivery, f.used = now, f.used+samples
	if now.Sub(f.since) < control.DemandPeriod {
		return
	}
	waited := time.Duration(f.Meters.waited.Load())
	if place := f.program.Load().place; !f.since.IsZero() && place != nil {
		period := f.supply(place)
		period.Elapsed, period.Waited, period.Samples, period.RemoteSamples = now.Sub(f.since), waited-f.waitedBefore, f.used, f.made
		f.demand.Observe(period)
	}
	f.since, f.waitedBefore, f.used, f.made = now, waited, 0, 0
}

// supply is the part of a period that says what local and remote workers can do.
func (f *fleet) supply(place Placer) control.Period {
	if f.ideal == nil {
		cut, decision := place(control.Worker{Cores: 1, Reads: f.program.Load().readable, Link: control.UsualLink}, 1)
		if f.ideal = &cut; decision.Applied {
			f.near = cut.Near
		}
	}
	local := cmp.Or(f.controller.Cost(), f.ideal.Local)
	if n := float64(len(f.able)); n > 0 {
		f.rate, f.near = 0, 0
		for _, p := range f.able {
			f.rate, f.near = f.rate+p.terms.pace.Rate()/n, f.near+p.terms.pace.Near()/n
		}
	}
	if f.near == 0 || (f.near >= local && !f.RemoteOnly) {
		return control.Period{}
	}
	cores := float64(f.Workers)
	period := control.Period{Workers: len(f.able), Rate: cmp.Or(f.rate, 1/local), Limit: cores / f.near, Refused: len(f.remotes) > 0}
	for _, p := range f.remotes {
		period.Refused = period.Refused && p.unused
		period.Starting = period.Starting || (!p.unused && !p.answered)
	}
	if !f.RemoteOnly {
		period.LocalRate = cores / local
	}
	return period
}

// rest lets the workers go if the trainer has stopped asking for batches.
func (f *fleet) rest(now time.Time) {
	if !f.since.IsZero() && now.Sub(f.delivery) > restAfter && (f.run == nil || !f.run.waiting) {
		f.demand.Rest()
		f.since = time.Time{}
	}
}
