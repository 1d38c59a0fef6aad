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
	var divided time.Duration // of the process's CPU time
	for {
		select {
		case <-p.life.Done():
			return
		case <-ticker.C:
		}
		jobs := slices.DeleteFunc(a.runningJobs(), func(j *job) bool { return !j.runsIn(p) })
		used := p.share.Usage().CPU
		if len(jobs) > 0 || p.cacheBytes.Load() > 0 {
			computed, err := p.report(jobs, processPatience)
			if errors.Is(err, context.DeadlineExceeded) {
				p.kill(errStuck)
			} else if err == nil {
				divideCPU(max(used-divided, 0), jobs, computed)
			}
		}
		divided = used
	}
}

// report notes what the process says of these jobs, and of no others. After an error the last report stands.
// It returns the seconds for which each open job has computed since its last report.
func (p *process) report(jobs []*job, patience time.Duration) (computed map[*job]float64, err error) {
	ctx, stop := context.WithTimeout(p.life, patience)
	defer stop()
	report, err := p.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	p.cacheBytes.Store(report.CacheBytes)
	computed = map[*job]float64{}
	for _, j := range jobs {
		if i := slices.IndexFunc(report.Jobs, func(state tenant.JobState) bool { return state.ID == j.id }); i >= 0 {
			computed[j] = j.note(report.Jobs[i], time.Now())
		}
	}
	return computed, nil
}

// divideCPU shares out a process's CPU time by how long each job has held cores. Jobs that are still opening,
// and so compile or index without holding any, get what that leaves over.
func divideCPU(used time.Duration, jobs []*job, computed map[*job]float64) {
	var total, perOpening float64
	for _, seconds := range computed {
		total += seconds
	}
	if opening := len(jobs) - len(computed); opening > 0 && used.Seconds() > total {
		perOpening, total = (used.Seconds()-total)/float64(opening), used.Seconds()
	}
	for _, j := range jobs {
		seconds, open := computed[j]
		if !open {
			seconds = perOpening
		}
		j.mu.Lock()
		j.shown.CPU += time.Duration(float64(used) * seconds / max(total, 1e-9))
		j.mu.Unlock()
	}
}

func (j *job) runsIn(p *process) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.process == p
}

func (j *job) note(state tenant.JobState, now time.Time) (computed float64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	computed = max(state.Activity.Computing.Seconds()-j.shown.Activity.Computing.Seconds(), 0)
	j.shown.Stats, j.shown.Activity, j.shown.Plan, j.shown.Reported = state.Stats, state.Activity, state.Plan, now
	return computed
}

func jobInfo(t status.Tenant, j status.Job, load status.Load) wire.JobInfo {
	info := wire.JobInfo{
		ID: j.ID, Tenant: t.Name, Name: j.Name, Started: j.Started, Samples: j.Stats.Samples, SharedMemory: j.SharedMemory,
		SamplesPerSecond: load.SamplesPerSecond, Bottleneck: clip(load.Bottleneck),
		Cores: load.Cores, MemoryBytes: max(j.Stats.MemoryBytes, 0), Workers: j.Stats.ActiveWorkers,
	}
	if load.ClientBound {
		info.Bottleneck = "the client"
	}
	return info
}

// snapshot waits for no tenant.
func (s *Server) snapshot() status.Snapshot {
	snapshot := status.Snapshot{Method: s.scheduler.Method(), Draining: s.draining.Load()}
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

// snapshot lists the running jobs first.
func (a *account) snapshot() status.Tenant {
	a.mu.Lock()
	defer a.mu.Unlock()
	usage := a.usage()
	t := status.Tenant{Name: a.name, Generation: a.owner.Generation, Running: len(a.processes) > 0, Starts: a.starts, CPU: usage.CPU, Refusals: maps.Clone(a.refusals)}
	t.Pipelines.Used, t.Disk.Used, t.Memory.Used = int64(len(a.jobs)), a.disk.bytes, usage.Memory
	for _, p := range a.processes {
		t.Cache.Used += p.cacheBytes.Load()
	}
	ended := slices.Concat(slices.Collect(maps.Values(a.ended))...)
	for i, j := range slices.Concat(a.jobs, ended) {
		j.mu.Lock()
		t.Jobs = append(t.Jobs, j.shown)
		j.mu.Unlock()
		if i < len(a.jobs) {
			if failure := j.traffic.failure.Load(); failure != nil {
				t.Jobs[i].Error = *failure
			}
			t.Jobs[i].ClientIdle = j.traffic.idleFor(time.Now())
		}
	}
	return t
}
