package status

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (m *Monitor) serveMetrics(w http.ResponseWriter, r *http.Request, viewer Viewer, s Snapshot) {
	var all scrape
	for _, t := range s.Tenants {
		all.tenant(t, m.history.of(t.key()).total)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(all)
	if viewer.Operator { // The server's own figures would tell a tenant how busy the others are.
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}

// scrape is the metrics of one request. No label holds text that a tenant chose, so none can flood the
// operator's database with names.
type scrape []prometheus.Metric

func (scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(out chan<- prometheus.Metric) {
	for _, metric := range s {
		out <- metric
	}
}

func (s *scrape) add(kind prometheus.ValueType, labels prometheus.Labels, name string, value float64, help string) {
	if metric, err := prometheus.NewConstMetric(prometheus.NewDesc("cedar_"+name, help, nil, labels), kind, value); err == nil {
		*s = append(*s, metric)
	}
}

const (
	counter = prometheus.CounterValue
	gauge   = prometheus.GaugeValue
)

func (s *scrape) tenant(t Tenant, total counts) {
	labels := prometheus.Labels{"tenant": t.Name}
	var up float64
	if t.Running {
		up = 1
	}
	s.add(gauge, labels, "tenant_up", up, "Whether the tenant has a process.")
	s.add(counter, labels, "tenant_starts_total", float64(t.Starts), "Processes started for the tenant.")
	s.add(gauge, labels, "tenant_weight", float64(t.Weight), "The tenant's claim on CPU.")
	s.add(counter, labels, "tenant_cpu_seconds_total", t.CPU.Seconds(), "CPU time of the tenant's processes, and of relaying for them.")
	s.counts("tenant_", labels, total)
	for name, q := range t.quotas() {
		unit := "_bytes"
		if name == "pipelines" {
			unit = ""
		}
		s.add(gauge, labels, "tenant_"+name+unit, float64(q.Used), "Use of the "+name+" quota.")
		if q.Limit > 0 {
			s.add(gauge, labels, "tenant_"+name+"_limit"+unit, float64(q.Limit), "The "+name+" quota, if there is one.")
		}
	}
	for quota, n := range t.Refusals {
		s.add(counter, prometheus.Labels{"tenant": t.Name, "quota": quota}, "tenant_refusals_total", float64(n), "Jobs refused, and processes ended, for a quota.")
	}
	for _, j := range t.Jobs {
		if j.State == running {
			// Prometheus keeps the label "job" for the scrape's own name.
			labels := prometheus.Labels{"tenant": t.Name, "job_id": j.ID}
			s.counts("job_", labels, countsOf(j))
			s.add(counter, labels, "job_cpu_seconds_total", j.CPU.Seconds(), "The job's part of its tenant's CPU time.")
			s.add(gauge, labels, "job_memory_bytes", amount(j.Stats.MemoryBytes), "Memory that the job holds, without the tenant's cache.")
			s.add(gauge, labels, "job_active_workers", amount(j.Stats.ActiveWorkers), "Workers that the client's demand calls for.")
		}
	}
}

func (s *scrape) counts(prefix string, labels prometheus.Labels, c counts) {
	s.add(counter, labels, prefix+"samples_total", c.samples, "Samples delivered.")
	s.add(counter, labels, prefix+"batches_total", c.batches, "Batches delivered.")
	s.add(counter, labels, prefix+"skipped_total", c.skipped, "Samples skipped for an error.")
	s.add(counter, labels, prefix+"retries_total", c.retries, "Attempts repeated after a fault.")
	s.add(counter, labels, prefix+"cache_hits_total", c.hits, "Cache lookups that found their sample.")
	s.add(counter, labels, prefix+"cache_misses_total", c.misses, "Cache lookups that did not.")
	s.add(counter, labels, prefix+"wait_seconds_total", c.waited, "Time that clients waited for batches.")
}
