package status

import (
	"cmp"
	"slices"
	"time"
)

// pageView is the body of /api/status.
type pageView struct {
	Version  int          `json:"version"`
	Now      float64      `json:"now"`
	Operator bool         `json:"operator"`
	Method   string       `json:"method"`
	Draining bool         `json:"draining"`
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
	Ended   float64 `json:"ended,omitempty"`

	Samples     float64 `json:"samples"`
	Skipped     float64 `json:"skipped"`
	CacheHits   float64 `json:"cache_hits"`
	CacheMisses float64 `json:"cache_misses"`
	// SkippedKeys has the first few.
	SkippedKeys []string `json:"skipped_keys"`

	Load
	// ClientIdle is in seconds.
	ClientIdle    float64      `json:"client_idle"`
	Memory        float64      `json:"memory"`
	ActiveWorkers float64      `json:"active_workers"`
	Workers       float64      `json:"workers"`
	Throughput    [][2]float64 `json:"throughput"`
	Plan          []kernel     `json:"plan"`
}

func (t Tenant) quotas() map[string]Quota {
	quotas := map[string]Quota{"memory": t.Memory, "cache": t.Cache, "disk": t.Disk, "pipelines": t.Pipelines}
	for name, q := range quotas {
		quotas[name] = Quota{int64(amount(q.Used)), q.Limit}
	}
	return quotas
}

func (m *Monitor) view(viewer Viewer, s Snapshot, now time.Time) pageView {
	page := pageView{Version: 1, Now: unixSeconds(now), Operator: viewer.Operator, Method: s.Method, Draining: s.Draining, Tenants: []tenantView{}}
	for _, t := range s.Tenants {
		past := m.history.of(t.key())
		tenant := tenantView{
			Name: t.Name, Weight: t.Weight, Running: t.Running, Cores: past.readings.latest().cpu,
			Quotas: t.quotas(), Refusals: t.Refusals, Jobs: []jobView{},
		}
		for _, j := range slices.SortedStableFunc(slices.Values(t.Jobs), runningThenNewest) {
			tenant.Jobs = append(tenant.Jobs, viewJob(j, past.jobs[j.ID]))
		}
		page.Tenants = append(page.Tenants, tenant)
	}
	return page
}

func runningThenNewest(a, b Job) int {
	switch {
	case (a.State == running) == (b.State == running):
		return cmp.Or(b.Ended.Compare(a.Ended), b.Started.Compare(a.Started))
	case a.State == running:
		return -1
	}
	return 1
}

func viewJob(j Job, past jobHistory) jobView {
	c := countsOf(j)
	view := jobView{
		ID: j.ID, Name: clean(j.Name, longestName), State: j.State, Error: clean(j.Error, longestError), Started: unixSeconds(j.Started),
		Samples: c.samples, Skipped: c.skipped, CacheHits: c.hits, CacheMisses: c.misses, SkippedKeys: []string{},
		Throughput: [][2]float64{}, Plan: []kernel{},
	}
	for _, key := range first(j.Activity.Skipped, mostSkipped) {
		view.SkippedKeys = append(view.SkippedKeys, clean(key, longestName))
	}
	if j.State != running {
		view.Ended = unixSeconds(j.Ended)
		return view
	}
	view.Load, view.ClientIdle = past.load(j), j.ClientIdle.Seconds()
	view.Memory, view.ActiveWorkers, view.Workers = amount(j.Stats.MemoryBytes), amount(j.Stats.ActiveWorkers), amount(j.Stats.Workers)
	view.Throughput, view.Plan = past.readings.throughput(), graph(j.Plan, past.recent, past.slowest(j))
	return view
}
