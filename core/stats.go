package core

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// Stats count what a loader has done since it was opened.
type Stats struct {
	Samples int64 `json:"samples"`
	Batches int64 `json:"batches"`
	Skipped int64 `json:"skipped"`
	Retries int64 `json:"retries"`
	// RemoteSamples counts the samples that remote workers have computed, and RemoteWorkers those now in use.
	// WorkersWanted is the fewest that would keep the trainer fed.
	RemoteSamples int64 `json:"remote_samples"`
	RemoteWorkers int   `json:"remote_workers"`
	WorkersWanted int   `json:"workers_wanted"`
	// WaitSeconds is how long the trainer waited for batches. If it is small, the loader is not the bottleneck.
	WaitSeconds float64 `json:"wait_seconds"`
	// Bottleneck is the entry of Steps that most of the wait was for.
	Bottleneck string      `json:"bottleneck"`
	Steps      []StepStats `json:"steps"`
	Cache      CacheStats  `json:"cache"`

	// Workers is the most that may run, and ActiveWorkers how many the trainer's demand now calls for.
	Workers       int `json:"workers"`
	ActiveWorkers int `json:"active_workers"`
	// InFlight is how many chunks may be worked on or read at once, and Prefetch how many batches are made ahead.
	InFlight int `json:"in_flight"`
	Prefetch int `json:"prefetch"`
	// MemoryBytes is the part of MemoryBudget that is in use.
	MemoryBytes  int64 `json:"memory_bytes"`
	MemoryBudget int64 `json:"memory_budget"`
}

// StepStats is the work of the source, of a step, or of several that run fused.
type StepStats struct {
	Name    string `json:"name"`
	Samples int64  `json:"samples"`
	// Seconds is the time that workers spent in it, and WaitSeconds its share of the trainer's wait.
	Seconds     float64 `json:"seconds"`
	WaitSeconds float64 `json:"wait_seconds"`
}

// CacheStats counts lookups, and the bytes in the memory tier.
type CacheStats = cache.Stats

// Stats returns the counts so far.
func (l *Loader) Stats() Stats {
	workers := l.setup.Workers()
	tuning := exec.Tuning{Active: workers, Tasks: workers}
	if e := l.executor.Load(); e != nil {
		tuning = e.Tuning()
	}
	stats := newStats(l.meters.Read(), tuning)
	stats.Workers, stats.MemoryBytes, stats.MemoryBudget = workers, l.setup.budget.Used(), l.setup.budget.Limit
	if remote := l.fleet.Load(); remote != nil {
		stats.RemoteWorkers, stats.WorkersWanted = remote.Workers()
	}
	if store := l.store.Load(); store != nil {
		stats.Cache = store.Stats()
	}
	return stats
}

func newStats(r exec.Reading, tuning exec.Tuning) Stats {
	stats := Stats{
		Samples: r.Samples, Batches: r.Batches, Skipped: r.Skipped, Retries: r.Retries, WaitSeconds: r.Waited.Seconds(),
		RemoteSamples: r.Remote,
		ActiveWorkers: tuning.Active, InFlight: tuning.Tasks, Prefetch: tuning.Window, Steps: []StepStats{},
	}
	var total, largest float64
	for _, u := range r.Units {
		weight := u.Busy.Seconds()
		if u.Name == op.SourceStep {
			weight *= float64(tuning.Active) / float64(tuning.Tasks) // More reads than steps run side by side.
		}
		if total += weight; weight > largest {
			largest, stats.Bottleneck = weight, u.Name
		}
		stats.Steps = append(stats.Steps, StepStats{u.Name, u.Samples, u.Busy.Seconds(), weight})
	}
	for i := range stats.Steps {
		stats.Steps[i].WaitSeconds *= stats.WaitSeconds / max(total, 1e-9)
	}
	return stats
}

// String is a short report.
func (s Stats) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s samples in %s batches, %d skipped, %d retried.\n", humanize.Comma(s.Samples), humanize.Comma(s.Batches), s.Skipped, s.Retries)
	fmt.Fprintf(&b, "The trainer waited %.2f s. That is the most that a faster loader could save.", s.WaitSeconds)
	if len(s.Steps) > 0 {
		b.WriteString(" It waited for:")
	}
	b.WriteString("\n")
	for _, step := range s.Steps {
		fmt.Fprintf(&b, "  %7.2f s  %s (%s a sample)\n", step.WaitSeconds, step.Name, micros(1e9*step.Seconds/float64(step.Samples)))
	}
	if s.RemoteSamples > 0 || s.WorkersWanted > 0 {
		fmt.Fprintf(&b, "Remote: %s samples, %d workers in use, %d wanted.\n", humanize.Comma(s.RemoteSamples), s.RemoteWorkers, s.WorkersWanted)
	}
	if c := s.Cache; c.Hits+c.Misses+c.IndexHits > 0 {
		fmt.Fprintf(&b, "Cache: %d hits, %d misses, %s in memory.", c.Hits, c.Misses, humanize.IBytes(uint64(c.MemoryBytes)))
		if c.IndexHits > 0 {
			fmt.Fprintf(&b, " %d files were decoded by their seek index.", c.IndexHits)
		}
		b.WriteString("\n")
	}
	fmt.Fprintf(&b, "%d of %d workers active, %d batches ahead, %s of %s in use.",
		s.ActiveWorkers, s.Workers, s.Prefetch, humanize.IBytes(uint64(max(s.MemoryBytes, 0))), humanize.IBytes(uint64(s.MemoryBudget)))
	return b.String()
}

func micros(nanos float64) string {
	if nanos < 9950 {
		return fmt.Sprintf("%.1f µs", nanos/1e3)
	}
	return humanize.Comma(int64(nanos/1e3+0.5)) + " µs"
}
