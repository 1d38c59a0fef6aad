package fair

import (
	"cmp"
	"slices"
	"time"
)

const (
	// turn is how long a decision stands while tenants compete.
	turn = 25 * time.Millisecond
	// credit bounds what a tenant saves up by wanting less than its share, as time on all cores.
	credit = 250 * time.Millisecond
	// longestPause keeps a tenant of a tiny weight answering its clients. It still pays for the turn.
	longestPause = 2 * time.Second
	// slack is the part of a core that may idle so that a tenant who nearly fills it has it alone.
	slack = 0.15
)

// account is what the policy knows of a tenant.
type account struct {
	weight float64
	// served is CPU seconds divided by weight. The tenant with the least is the first in line.
	served float64
	// demand is a running mean of the threads that were ready to run, and crowded one of those that did not
	// run though they had been left a core: the server or a trainer had it.
	demand, crowded float64
	// cores is how many the tenant may use in this turn. At 0 it is paused.
	cores  int
	paused time.Duration
}

// policy is weighted fair queueing over whole tenants. Pausing alone would idle a core whenever the
// first in line cannot fill them all, so the next in line is let onto the cores that are left.
type policy struct {
	cores int
	// front is how far the last tenant for whom there was room had been served.
	front float64
}

// observe books a turn in which a tenant took some CPU time, and at whose end some threads were ready.
func (p *policy) observe(a *account, elapsed, used time.Duration, ready int) {
	a.served = max(a.served, p.front-credit.Seconds()*float64(p.cores)/a.weight) + used.Seconds()/a.weight
	if a.cores == 0 {
		a.paused += elapsed // What it wants cannot be seen, so the last estimate stands.
		return
	}
	a.paused = 0
	running := used.Seconds() / elapsed.Seconds()
	// One thread too many is enough to say "all cores", and more would make the mean slow to fall.
	a.demand += (min(max(float64(ready), running), float64(p.cores+1)) - a.demand) / 4
	a.crowded += (float64(min(ready, a.cores)) - running - a.crowded) / 16
}

// claim is the cores to keep free for a tenant. One that gets only half of its core claims another,
// for whatever crowds it to move to.
func (a *account) claim() float64 { return a.demand + 2*max(a.crowded-slack/2, 0) }

// assign sets each tenant's cores for the next turn, and sorts the tenants into their line.
func (p *policy) assign(line []*account) {
	slices.SortStableFunc(line, func(a, b *account) int { return cmp.Compare(a.served, b.served) })
	var taken float64
	for _, a := range line {
		a.cores = max(p.cores-int(taken+slack), 0)
		if a.cores > 0 {
			p.front = max(p.front, a.served)
			taken += a.claim()
		} else if a.paused >= longestPause {
			a.cores = 1
		}
	}
}
