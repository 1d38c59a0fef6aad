package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/fair"
	"github.com/cedar-engine/cedar-engine/service/server/internal/status"
	"github.com/cedar-engine/cedar-engine/service/server/tenant"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const (
	reportInterval = time.Second
	// lastReportPatience is how long a job that has ended is kept open for its final counts.
	lastReportPatience = 500 * time.Millisecond
)

// follow asks a process about its jobs until it ends.
func (a *account) follow(p *process) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.life.Done():
			return
		case <-ticker.C:
		}
		if jobs := a.runningJobs(); len(jobs) > 0 && errors.Is(p.report(jobs, processPatience), context.DeadlineExceeded) {
			p.kill(errStuck)
		}
	}
}

// report notes what the process says of these jobs, and of no others. After an error the last report stands.
func (p *process) report(jobs []*job, patience time.Duration) error {
	ctx, stop := context.WithTimeout(p.life, patience)
	defer stop()
	states, err := p.Snapshot(ctx)
	for _, j := range jobs {
		if i := slices.IndexFunc(states, func(state tenant.JobState) bool { return state.ID == j.id }); i >= 0 {
			j.note(states[i], time.Now())
		}
	}
	return err
}

func (j *job) note(state tenant.JobState, now time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	since := j.shown.Reported
	if since.IsZero() {
		since = j.shown.Started
	}
	j.rate = max(0, float64(state.Stats.Samples-j.shown.Stats.Samples)) / max(now.Sub(since).Seconds(), 1e-3)
	j.shown.Stats, j.shown.Plan, j.shown.Reported = state.Stats, state.Plan, now
}

func (j *job) info() wire.JobInfo {
	j.mu.Lock()
	defer j.mu.Unlock()
	return wire.JobInfo{
		ID: j.id, Tenant: j.tenant, Name: j.shown.Name, Started: j.shown.Started, Samples: j.shown.Stats.Samples,
		SamplesPerSecond: j.rate, Bottleneck: clip(j.shown.Stats.Bottleneck), SharedMemory: j.shared,
	}
}

// snapshot waits for no tenant.
func (s *Server) snapshot() status.Snapshot {
	snapshot := status.Snapshot{Method: s.scheduler.Method()}
	for _, a := range s.allAccounts() {
		if t, err := a.tenant(); err == nil {
			shown := a.snapshot()
			shown.Weight, shown.Pipelines.Limit = int(t.Weight), int64(t.Quota.Pipelines)
			shown.Memory.Limit, shown.Cache.Limit, shown.Disk.Limit = int64(t.Quota.Memory), max(int64(t.Quota.Cache), 0), int64(t.Quota.Disk)
			snapshot.Tenants = append(snapshot.Tenants, shown)
		}
	}
	return snapshot
}

// usage needs the account's lock.
func (a *account) usage() fair.Usage {
	total := fair.Usage{CPU: a.pastCPU}
	for _, p := range a.processes {
		usage := p.share.Usage()
		total.CPU, total.Memory = total.CPU+usage.CPU, total.Memory+usage.Memory
	}
	return total
}

func (a *account) snapshot() status.Tenant {
	a.mu.Lock()
	defer a.mu.Unlock()
	usage := a.usage()
	t := status.Tenant{Name: a.name, Generation: a.owner.Generation, Running: len(a.processes) > 0, Starts: a.starts, CPU: usage.CPU, Refusals: maps.Clone(a.refusals)}
	t.Pipelines.Used, t.Disk.Used, t.Memory.Used = int64(len(a.jobs)), a.disk.bytes, usage.Memory
	for i, j := range slices.Concat(a.jobs, a.ended) {
		j.mu.Lock()
		t.Jobs = append(t.Jobs, j.shown)
		j.mu.Unlock()
		if i < len(a.jobs) {
			if failure := j.traffic.failure.Load(); failure != nil {
				t.Jobs[i].Error = *failure
			}
			// The jobs have one cache, and each reports all of it.
			t.Cache.Used = max(t.Cache.Used, t.Jobs[i].Stats.Cache.MemoryBytes)
		}
	}
	return t
}
