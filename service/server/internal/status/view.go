package status

import (
	"slices"
	"time"
)

// pageView is the body of /api/status.
type pageView struct {
	Version  int          `json:"version"`
	Now      float64      `json:"now"`
	Operator bool         `json:"operator"`
	Method   string       `json:"method"`
	Tenants  []tenantView `json:"tenants"`
}

type tenantView struct {
	Name     string           `json:"name"`
	Weight   int              `json:"weight"`
	Running  bool             `json:"running"`
	Cores    float64          `json:"cores"`
	Quotas   map[string]Quota `json:"quotas"`
	Refusals map[string]int64 `json:"refusals,omitempty"`
	Jobs     []jobView        `json:"jobs"`
}

type jobView struct {
	ID      string  `json:"id"`
	Name    string  `json:"name"`
	State   string  `json:"state"`
	Error   string  `json:"error,omitempty"`
	Started float64 `json:"started"`

	Samples     float64 `json:"samples"`
	Skipped     float64 `json:"skipped"`
	CacheHits   float64 `json:"cache_hits"`
	CacheMisses float64 `json:"cache_misses"`
	Bottleneck  string  `json:"bottleneck"`
	// Waiting is the part of the last seconds for which the client waited for batches.
	Waiting    float64      `json:"waiting"`
	Throughput [][2]float64 `json:"throughput"`
	Plan       []kernel     `json:"plan"`
}

func (t Tenant) quotas() map[string]Quota {
	quotas := map[string]Quota{"memory": t.Memory, "cache": t.Cache, "disk": t.Disk, "pipelines": t.Pipelines}
	for name, q := range quotas {
		quotas[name] = Quota{int64(amount(q.Used)), q.Limit}
	}
	return quotas
}

func (m *Monitor) view(viewer Viewer, s Snapshot, now time.Time) pageView {
	page := pageView{Version: 1, Now: unixSeconds(now), Operator: viewer.Operator, Method: s.Method, Tenants: []tenantView{}}
	for _, t := range s.Tenants {
		past := m.history.of(t.key())
		tenant := tenantView{
			Name: t.Name, Weight: t.Weight, Running: t.Running, Cores: past.readings.latest().cpu,
			Quotas: t.quotas(), Refusals: t.Refusals, Jobs: []jobView{},
		}
		for _, j := range slices.SortedStableFunc(slices.Values(t.Jobs), runningThenNewest) {
			tenant.Jobs = append(tenant.Jobs, viewJob(j, past.jobs[j.ID].readings))
		}
		page.Tenants = append(page.Tenants, tenant)
	}
	return page
}

func runningThenNewest(a, b Job) int {
	switch {
	case (a.State == running) == (b.State == running):
		return b.Started.Compare(a.Started)
	case a.State == running:
		return -1
	}
	return 1
}

func viewJob(j Job, readings series) jobView {
	c := countsOf(j)
	return jobView{
		ID: j.ID, Name: clean(j.Name, longestName), State: j.State, Error: clean(j.Error, longestError), Started: unixSeconds(j.Started),
		Samples: c.samples, Skipped: c.skipped, CacheHits: c.hits, CacheMisses: c.misses,
		Bottleneck: clean(j.Stats.Bottleneck, longestName), Waiting: min(readings.latest().waited, 1),
		Throughput: readings.throughput(), Plan: graph(j.Plan, j.Stats),
	}
}
