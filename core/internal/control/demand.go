package control

import (
	"math"
	"time"
)

const (
	// DemandPeriod is the least time that one Period covers.
	DemandPeriod = 500 * time.Millisecond
	// A trainer that waits for less than this share of its time counts as fed.
	fedWait = 0.03
	// Workers are asked for with this margin, so that the queues refill after a hiccup.
	demandMargin = 1.08
	// The demand moves once this many periods in a row agree, and only as far as all of them do.
	periodsUp, periodsDown = 2, 5
	// While the trainer waits, more workers help only if those that there are stay busy. If they idle,
	// something else is the limit, and the demand falls to a number that lies between the two marks.
	busyMark, settledMark, idleMark = 0.75, 0.62, 0.5
	// At most this many times the present workers are asked for at once, or firstAsk.
	growth, firstAsk = 4, 8
)

// Period is what happened between two deliveries. Rates are in samples a nanosecond.
type Period struct {
	Elapsed, Waited time.Duration
	// Samples were used up by the trainer, and RemoteSamples computed by the Workers.
	Samples, RemoteSamples int64
	Workers                int
	// Rate is that of one worker, and 0 if workers are of no use. LocalRate is that of the trainer's own
	// cores with no workers, and Limit the rate at which they could do nothing but serve workers.
	Rate, LocalRate, Limit float64
	// Refused says that there are workers, but that none is of use.
	Refused bool
	// Starting says that some worker has yet to answer its first task.
	Starting bool
}

// gain is what one remote sample adds, less the local work that serving it displaces.
func (p Period) gain() float64 { return max(1-p.LocalRate/p.Limit, 0.1) }

// Demand finds the fewest remote workers that keep the trainer fed. It computes that from the trainer's
// pace and theirs, and never probes by taking one away, so it has no reason to oscillate.
// The zero value wants none. It is not safe for concurrent use.
type Demand struct {
	wanted int
	// The present run of periods that ask for more, or for fewer, and the nearest number that they ask for.
	streak, nearest int
	// loss is the share by which busy workers have been seen to fall short of their measured rates.
	loss    float64
	short   int // periods in a row in which that has shown
	workers int // in the last period
}

// Wanted is the number of workers to hold.
func (d *Demand) Wanted() int { return d.wanted }

// Start asks for a first worker, for a trainer that wants to compute nothing itself.
func (d *Demand) Start() { d.wanted = max(d.wanted, 1) }

// Rest records that the trainer has long stopped asking for batches.
func (d *Demand) Rest() { d.wanted, d.streak = 0, 0 }

// Observe records a period.
func (d *Demand) Observe(p Period) {
	waits := float64(p.Waited) > fedWait*float64(p.Elapsed)
	switch target := d.target(p, waits); {
	case target > d.wanted && (waits || (p.LocalRate == 0 && d.wanted == 0)):
		if d.streak = max(d.streak, 0) + 1; d.streak == 1 || target < d.nearest {
			d.nearest = target
		}
	case target < d.wanted:
		if d.streak = min(d.streak, 0) - 1; d.streak == -1 || target > d.nearest {
			d.nearest = target
		}
	default:
		d.streak = 0
	}
	if d.streak >= periodsUp || d.streak <= -periodsDown {
		d.wanted, d.streak = d.nearest, 0
	}
	d.workers = p.Workers
}

func (d *Demand) target(p Period, waits bool) int {
	switch {
	case p.Rate == 0:
		return 0
	case p.Refused:
		return min(d.wanted, 1) // With none left, the refusal would be forgotten and the same ones asked for again.
	}
	capacity := float64(p.Workers) * p.Rate
	if waits && p.Workers > 0 {
		switch busy := float64(p.RemoteSamples) / float64(p.Elapsed) / capacity; {
		case busy < idleMark && !p.Starting && p.Workers == d.workers:
			return min(d.wanted, max(int(math.Ceil(float64(p.Workers)*busy/settledMark)), 1))
		case busy < busyMark:
			return d.wanted
		}
	}
	d.calibrate(p, waits, capacity)
	appetite := float64(p.Samples) / float64(max(p.Elapsed-p.Waited, 1))
	remote := min((appetite*demandMargin/(1-d.loss)-p.LocalRate)/p.gain(), p.Limit)
	return int(math.Ceil(max(min(remote/p.Rate, float64(max(growth*p.Workers, firstAsk, d.wanted))), 0)))
}

// calibrate learns the loss where the wanted workers have all been at work for a while, and still fall
// short. It forgets it so slowly that to try one worker fewer is rare.
func (d *Demand) calibrate(p Period, waits bool, capacity float64) {
	const proof, forgetting, most = 3, 0.998, 0.3
	if d.short++; !waits || p.Starting || p.Workers == 0 || p.Workers != d.workers || p.Workers < d.wanted {
		d.short = 0
	}
	if d.short >= proof {
		seen := 1 - float64(p.Samples)/float64(p.Elapsed)/(p.LocalRate+p.gain()*min(capacity, p.Limit))
		d.loss += (seen - d.loss) / 4
	}
	d.loss = max(min(d.loss*forgetting, most), 0)
}
