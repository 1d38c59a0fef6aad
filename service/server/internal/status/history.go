package status

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
)

const (
	// remembered is how many readings of a job are kept, at about one a second.
	remembered = 300
	// smoothed is how many intervals a rate covers at least, since samples arrive a batch at a time.
	smoothed = 3
)

// counts are what a job has done so far.
type counts struct{ samples, batches, skipped, retries, hits, misses, waited float64 }

func countsOf(j Job) counts {
	s := j.Stats
	return counts{
		amount(s.Samples), amount(s.Batches), amount(s.Skipped), amount(s.Retries),
		amount(s.Cache.Hits), amount(s.Cache.Misses), amount(s.WaitSeconds),
	}
}

// grow adds the rise from one reading to the next. It never falls, whatever a tenant reports.
func (c *counts) grow(from, to counts) {
	c.samples += max(to.samples-from.samples, 0)
	c.batches += max(to.batches-from.batches, 0)
	c.skipped += max(to.skipped-from.skipped, 0)
	c.retries += max(to.retries-from.retries, 0)
	c.hits += max(to.hits-from.hits, 0)
	c.misses += max(to.misses-from.misses, 0)
	c.waited += max(to.waited-from.waited, 0)
}

type reading struct {
	at                   time.Time
	samples, waited, cpu float64
}

// series holds the latest readings, oldest first.
type series []reading

func (s series) with(r reading) series {
	if len(s) > 0 && r.at.Sub(s[len(s)-1].at) < time.Millisecond {
		return s
	}
	return append(s[max(len(s)-remembered+1, 0):], r)
}

// rate is how fast each count rose, per second, from one reading to a later one.
func rate(from, to reading) reading {
	seconds := to.at.Sub(from.at).Seconds()
	per := func(rise float64) float64 { return max(rise, 0) / seconds }
	return reading{to.at, per(to.samples - from.samples), per(to.waited - from.waited), per(to.cpu - from.cpu)}
}

// delivery is the rate as of reading i, measured from one arrival of samples to another. So it holds between
// batches however far apart they come, and is zero only once the next is long overdue.
func (s series) delivery(i int) reading {
	arrival := func(at int) int {
		for at > 0 && s[at].samples <= s[at-1].samples {
			at--
		}
		return at
	}
	to := arrival(i)
	from, longestGap := to, 0
	for from > max(to-smoothed, 0) {
		earlier := arrival(from - 1)
		from, longestGap = earlier, max(longestGap, from-earlier)
	}
	if from == to || i-to > 2*longestGap {
		return reading{}
	}
	return rate(s[from], s[to])
}

func (s series) latest() reading {
	if len(s) < 2 {
		return reading{}
	}
	return rate(s[max(len(s)-1-smoothed, 0)], s[len(s)-1])
}

// throughput lists pairs of a Unix time and samples per second.
func (s series) throughput() [][2]float64 {
	points := [][2]float64{}
	for i := 1; i < len(s); i++ {
		points = append(points, [2]float64{unixSeconds(s[i].at), math.Round(10*s.delivery(i).samples) / 10})
	}
	return points
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1e3 }

type jobHistory struct {
	last     counts
	stats    core.Stats // the last
	recent   stepTimes
	readings series
}

// tenantHistory is never changed once recorded, but for appends past the end of its series.
type tenantHistory struct {
	// total covers jobs that are no longer listed too.
	total    counts
	readings series
	jobs     map[string]jobHistory
}

// history remembers what snapshots do not: rates, and the work of jobs that are gone. It forgets a job
// or tenant that a snapshot no longer lists.
type history struct {
	mu      sync.Mutex
	tenants map[string]tenantHistory
}

func (h *history) record(s Snapshot, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tenants := make(map[string]tenantHistory, len(s.Tenants))
	for _, t := range s.Tenants {
		before := h.tenants[t.key()]
		past := tenantHistory{total: before.total, jobs: make(map[string]jobHistory, len(t.Jobs))}
		past.readings = before.readings.with(reading{at: now, cpu: t.CPU.Seconds()})
		for _, j := range t.Jobs {
			job, c := before.jobs[j.ID], countsOf(j)
			if j.State == running || c != job.last {
				job.readings = job.readings.with(reading{at: cmp.Or(j.Reported, now), samples: c.samples, waited: c.waited, cpu: j.CPU.Seconds()})
			}
			job.recent, job.stats = job.recent.aged(job.stats, j.Stats), j.Stats
			past.total.grow(job.last, c)
			job.last = c
			past.jobs[j.ID] = job
		}
		tenants[t.key()] = past
	}
	h.tenants = tenants
}

func (h *history) of(tenant string) tenantHistory {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tenants[tenant]
}
