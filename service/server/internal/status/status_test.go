package status

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/cedar-engine/cedar-engine/core"
)

var viewers = map[string]Viewer{"v": {Tenant: "vision"}, "s": {Tenant: "speech"}, "o": {Operator: true}, "nameless": {}}

func monitor(s *Snapshot) *Monitor {
	return New(func() Snapshot { return *s }, func(token string) (Viewer, bool) {
		v, ok := viewers[token]
		return v, ok
	})
}

func get(m *Monitor, path, authorization string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	m.ServeHTTP(response, request)
	return response
}

func tenantWith(name string, jobs ...Job) Tenant {
	return Tenant{Name: name, Weight: 1, Memory: Quota{5, 10}, Refusals: map[string]int64{"pipelines": 2}, Jobs: jobs}
}

func TestEachViewerSeesOnlyTheirOwn(t *testing.T) {
	m := monitor(&Snapshot{Tenants: []Tenant{
		tenantWith("vision", Job{ID: "vision-1", State: running}), tenantWith("speech", Job{ID: "speech-1", State: running}),
	}})
	for _, path := range []string{"/api/status", "/metrics"} {
		for token, viewer := range viewers {
			body := get(m, path, "Bearer "+token).Body.String()
			for _, name := range []string{"vision", "speech"} {
				if want := viewer.Operator || viewer.Tenant == name; strings.Contains(body, name) != want || strings.Contains(body, name+"-1") != want {
					t.Errorf("%s for %+v: showing %s should be %v:\n%s", path, viewer, name, want, body)
				}
			}
			if strings.Contains(body, "go_goroutines") != (viewer.Operator && path == "/metrics") {
				t.Errorf("%s for %+v is wrong about the server's own figures", path, viewer)
			}
		}
		for _, authorization := range []string{"", "Bearer", "Bearer wrong", "Basic o", "o"} {
			if r := get(m, path+"?token=o", authorization); r.Code != http.StatusUnauthorized || strings.Contains(r.Body.String(), "vision") {
				t.Errorf("%s with %q gave %d: %s", path, authorization, r.Code, r.Body)
			}
		}
	}
}

func TestMetricsPassPrometheusLint(t *testing.T) {
	m := monitor(&Snapshot{Tenants: []Tenant{tenantWith("vision", Job{ID: "1", Name: "chosen by the tenant", State: running})}})
	body := get(m, "/metrics", "Bearer v").Body.String()
	if problems, err := promlint.New(strings.NewReader(body)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	for _, line := range []string{`cedar_tenant_memory_limit_bytes{tenant="vision"} 10`, `cedar_tenant_refusals_total{quota="pipelines",tenant="vision"} 2`} {
		if !strings.Contains(body, line+"\n") {
			t.Errorf("%s is missing from\n%s", line, body)
		}
	}
	if strings.Contains(body, "chosen") {
		t.Error("a tenant's text is in a label")
	}
}

func TestHistoryGivesRatesAndOutlivesJobs(t *testing.T) {
	var h history
	start := time.Unix(1000, 0)
	record := func(second int, jobs ...Job) {
		tenant := tenantWith("vision", jobs...)
		tenant.CPU = time.Duration(second) * 1500 * time.Millisecond
		h.record(Snapshot{Tenants: []Tenant{tenant}}, start.Add(time.Duration(second)*time.Second))
	}
	for second := range 1000 {
		reported := second - second%2 // A report may be older than the snapshot.
		stats := core.Stats{Samples: int64(40 * reported), WaitSeconds: float64(reported) / 4}
		record(second, Job{ID: "1", State: running, Stats: stats, Reported: start.Add(time.Duration(reported) * time.Second)})
	}
	past := h.of("vision")
	readings := past.jobs["1"].readings
	if len(readings) != remembered || readings.latest().waited != 0.25 || past.readings.latest().cpu != 1.5 {
		t.Errorf("%d readings, the latest at %+v and %+v", len(readings), readings.latest(), past.readings.latest())
	}
	if points := readings.throughput(); slices.ContainsFunc(points, func(p [2]float64) bool { return p[1] != 40 }) {
		t.Errorf("the throughput is not steady: %v", points)
	}
	record(1000, Job{ID: "1", State: running, Stats: core.Stats{Samples: -5}})
	record(1001, Job{ID: "2", State: "done", Stats: core.Stats{Samples: 7}})
	if past = h.of("vision"); past.total.samples != 40*998+7 || len(past.jobs) != 1 {
		t.Errorf("%v samples in all, and %d jobs remembered", past.total.samples, len(past.jobs))
	}
}

// loads records a job once a second, and returns its Load at each.
func loads(seconds int, at func(second int) Job) (all []Load) {
	m := monitor(nil)
	for second := range seconds {
		job := at(second)
		job.State = running
		tenant := tenantWith("vision", job)
		m.history.record(Snapshot{Tenants: []Tenant{tenant}}, time.Unix(int64(second), 0))
		all = append(all, m.Load(tenant, job))
	}
	return all
}

func TestThroughputHoldsBetweenSlowBatchesAndEndsWithThem(t *testing.T) {
	for _, gap := range []int{1, 2, 4, 15} {
		all := loads(100, func(second int) Job {
			batches := min(second, 60) / gap
			return Job{Stats: core.Stats{Samples: int64(8 * gap * batches), WaitSeconds: float64(gap * batches)}}
		})
		for second := gap; second <= 60; second++ {
			if l := all[second]; l.SamplesPerSecond != 8 || l.Waiting != 1 || l.ClientBound {
				t.Fatalf("with a batch every %d s, second %d has %+v", gap, second, l)
			}
		}
		if l := all[61+2*gap]; l.SamplesPerSecond != 0 {
			t.Errorf("long after the last of batches %d s apart: %+v", gap, l)
		}
	}
}

func TestTheBottleneckIsWhatCostsMostNow(t *testing.T) {
	plan := &core.Explanation{Steps: []core.ExplainedStep{{ID: "files"}, {ID: "decode", Estimated: 9}, {ID: "flip", Estimated: 1}, {ID: "blur", Estimated: 3}}}
	all := loads(112, func(second int) Job {
		cached := float64(max(second-100, 0))
		job := Job{Plan: plan, Stats: core.Stats{Samples: int64(second), WaitSeconds: float64(second), Bottleneck: "decode", Steps: []core.StepStats{
			{Name: "decode", Seconds: 2 * float64(min(second, 100))}, {Name: "flip + blur", Seconds: 2 * cached},
		}}}
		switch second {
		case 110:
			job.ClientIdle = time.Minute
		case 111:
			job.Activity.LongCall = "source"
		}
		return job
	})
	if all[100].Bottleneck != "decode" || all[105].Bottleneck != "blur" || all[111].Bottleneck != "files" {
		t.Errorf("before the cache is full: %+v; after: %+v; in a long read: %+v", all[100], all[105], all[111])
	}
	if all[109].ClientBound || !all[110].ClientBound {
		t.Errorf("with a client that waits: %+v; with one that has stalled: %+v", all[109], all[110])
	}
}

func TestTheGraphJoinsFusedStepsAndCarriesTheirTimes(t *testing.T) {
	plan := &core.Explanation{CacheAfter: "decode", Steps: []core.ExplainedStep{
		{ID: "files"}, {ID: "shuffle"}, {ID: "decode", Kernel: 1}, {ID: "crop", Kernel: 2}, {ID: "flip", Kernel: 2, Output: "u8"}, {ID: "batch"},
	}}
	stats := core.Stats{Bottleneck: "crop + flip", Steps: []core.StepStats{
		{Name: "source", Seconds: 1}, {Name: "decode", Seconds: 2}, {Name: "crop + flip", Seconds: 5},
	}}
	want := []kernel{
		{Steps: []string{"files"}, Share: 0.125},
		{Steps: []string{"shuffle"}},
		{Steps: []string{"decode"}, Share: 0.25, Cached: "decode"},
		{Steps: []string{"crop", "flip"}, Output: "u8", Share: 0.625, Bottleneck: true},
		{Steps: []string{"batch"}},
	}
	if got := graph(plan, stepTimesOf(stats), stats.Bottleneck); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzNoReportBreaksTheOperatorsView(f *testing.F) {
	f.Add("<script>\xff\x1b[2J\u202e", math.Inf(1), int64(math.MinInt64), uint16(3))
	f.Add(strings.Repeat("long", 5000), math.NaN(), int64(math.MaxInt64), uint16(5000))
	f.Add("", 0.0, int64(0), uint16(0))
	f.Fuzz(func(t *testing.T, text string, x float64, n int64, steps uint16) {
		job := Job{ID: "1", Name: text, Error: text, State: running, Plan: &core.Explanation{CacheAfter: text}}
		s := Snapshot{Tenants: []Tenant{tenantWith("vision", job)}}
		m := monitor(&s)
		m.history.record(s, time.Unix(1, 0))
		job.Stats = core.Stats{Samples: n, WaitSeconds: x, Bottleneck: text, Cache: core.CacheStats{Hits: n, Misses: n}}
		job.Stats.InFlight, job.Stats.MemoryBytes, job.Activity.LongCall = int(n), n, text
		for i := range int(steps) {
			job.Activity.Skipped = append(job.Activity.Skipped, text)
			job.Plan.Steps = append(job.Plan.Steps, core.ExplainedStep{ID: text, Kernel: i / 2, RunsIn: text, Output: text})
			job.Stats.Steps = append(job.Stats.Steps, core.StepStats{Name: text, Seconds: x})
		}
		s.Tenants[0].Jobs[0], s.Tenants[0].Cache.Used = job, n
		m.history.record(s, time.Unix(2, 0))

		body := get(m, "/api/status", "Bearer o").Body.String()
		if !json.Valid([]byte(body)) || !utf8.ValidString(body) || len(body) > 400_000 || strings.ContainsRune(body, '\u202e') {
			t.Errorf("%d bytes: %.500s", len(body), body)
		}
		metrics := get(m, "/metrics", "Bearer v").Body.String()
		if want := fmt.Sprint(`cedar_tenant_samples_total{tenant="vision"} `, amount(n)); !strings.Contains(metrics, want) || strings.Contains(metrics, "NaN") {
			t.Errorf("want %s in\n%s", want, metrics)
		}
	})
}
