package control

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// cluster is a model in samples a second. Its workers do a share of what their measured rate promises.
type cluster struct {
	appetite, rate, share, link float64
	most                        int
}

// run returns each number of workers that is wanted in turn.
func (c cluster) run(d *Demand, periods int) (history []int) {
	noise := rand.New(rand.NewPCG(1, 2))
	for range periods {
		workers := min(d.Wanted(), c.most)
		appetite := c.appetite * (0.98 + 0.04*noise.Float64())
		made := min(appetite, max(float64(workers)*c.rate*c.share, 1), c.link)
		d.Observe(Period{
			Elapsed: time.Second, Waited: time.Duration(float64(time.Second) * (1 - made/appetite)), Samples: int64(made), RemoteSamples: int64(made),
			Workers: workers, Rate: c.rate / 1e9, Limit: 1,
		})
		history = append(history, d.Wanted())
	}
	return history
}

func TestDemandSettles(t *testing.T) {
	for name, c := range map[string]struct {
		cluster
		least, most int
	}{
		"a few":                {cluster{550, 100, 1, 1e9, 2000}, 6, 7},
		"a thousand":           {cluster{1e5, 100, 1, 1e9, 2000}, 1000, 1120},
		"slower than measured": {cluster{1000, 100, 0.8, 1e9, 2000}, 13, 14},
		"behind a full link":   {cluster{1e5, 100, 1, 2000, 2000}, 20, 40},
		"more than there are":  {cluster{1000, 100, 1, 1e9, 3}, 10, 12},
	} {
		var d Demand
		history := c.run(&d, 100)
		if settled := slices.Compact(history[40:]); len(settled) > 2 || settled[0] < c.least || settled[0] > c.most {
			t.Errorf("%s: the demand goes on as %v", name, settled)
		}
	}
}

func TestWorkersThatAreStartingAreNotTakenForIdle(t *testing.T) {
	var d Demand
	hungry := Period{Elapsed: time.Second, Waited: time.Second / 2, Samples: 100, Rate: 10 / 1e9, Limit: 1}
	d.Observe(hungry)
	d.Observe(hungry)
	asked := d.Wanted()
	hungry.Workers, hungry.Starting = asked, true
	for range 20 {
		d.Observe(hungry)
	}
	if asked != firstAsk || d.Wanted() != asked {
		t.Errorf("the demand went from %d to %d", asked, d.Wanted())
	}
}

func TestUselessWorkersAreNotAskedFor(t *testing.T) {
	hungry := Period{Elapsed: time.Second, Waited: time.Second / 2, Samples: 1000, Rate: 100 / 1e9, Limit: 1}
	for want, change := range []func(*Period){func(p *Period) { p.Rate = 0 }, func(p *Period) { p.Refused = true }} {
		var d Demand
		for p, i := hungry, 0; i < 20; i++ {
			if d.Observe(p); i == 5 {
				change(&p)
			}
		}
		if d.Wanted() != want {
			t.Errorf("%d workers are wanted, not %d", d.Wanted(), want)
		}
	}
}
