package exec

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// activity is what a worker is doing, for the report of a stall.
type activity struct {
	mu sync.Mutex
	stall
	reported bool
}

type stall struct {
	step    string // empty when idle
	since   time.Time
	samples []sampleName
}

type sampleName struct {
	key   string // empty before the sample is read
	index int64
}

// namedSamples is how many of a task's samples a report names. Slow work comes in tasks that small.
const namedSamples = 4

func (a *activity) begin(step string, items []op.Item) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.step, a.since, a.samples, a.reported = step, time.Now(), a.samples[:0], false
	for i := range items[:min(len(items), namedSamples)] {
		a.samples = append(a.samples, sampleName{items[i].Key, items[i].Index})
	}
	return a.since
}

func (a *activity) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.step = ""
}

// pause is for a wait that is no fault of the step's.
func (a *activity) pause() (resume func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	step := a.step
	a.step = ""
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.step, a.since = step, time.Now()
	}
}

// overdue returns the activity, once, if it has lasted longer than limit.
func (a *activity) overdue(limit time.Duration) (stall, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.step == "" || a.reported || time.Since(a.since) < limit {
		return stall{}, false
	}
	found := stall{a.step, a.since, slices.Clone(a.samples)}
	a.reported = true
	return found, true
}

// LongCall names the step that has held a worker longest, if that is for over least.
func (e *Executor) LongCall(least time.Duration) (step string) {
	e.mu.Lock()
	workers := slices.Clone(e.workers)
	e.mu.Unlock()
	for _, w := range workers {
		w.doing.mu.Lock()
		if held := time.Since(w.doing.since); w.doing.step != "" && held > least {
			step, least = w.doing.step, held
		}
		w.doing.mu.Unlock()
	}
	return step
}

// watch logs each step that has held a worker for longer than StallAfter. Storage that is down holds
// all the workers, so one report stands for a step's others of that time.
func (e *Executor) watch() {
	ticker := time.NewTicker(e.StallAfter / 10)
	defer ticker.Stop()
	reported := map[string]time.Time{}
	for {
		select {
		case <-e.life.Done():
			return
		case <-ticker.C:
		}
		e.mu.Lock()
		workers := slices.Clone(e.workers)
		e.mu.Unlock()
		for _, w := range workers {
			if s, ok := w.doing.overdue(e.StallAfter); ok && time.Since(reported[s.step]) >= e.StallAfter {
				reported[s.step] = time.Now()
				e.Log.Warn("a step has stalled", "step", s.step, "for", time.Since(s.since).Round(time.Second), "samples", e.keysOf(s.samples))
			}
		}
	}
}

func (e *Executor) keysOf(samples []sampleName) []string {
	p := e.program.Load()
	keys := make([]string, len(samples))
	for i, s := range samples {
		// A source with metadata knows its keys without touching the storage that hangs.
		if s.key == "" && len(p.info.Metadata) > 0 && e.Segments == nil {
			c := op.Chunk{Items: []op.Item{{Index: s.index}}}
			_ = p.dataset.Read(e.life, &c, func(string) bool { return false }) // At worst there is no key.
			s.key = c.Items[0].Key
		}
		if keys[i] = s.key; s.key == "" {
			keys[i] = fmt.Sprintf("sample %d", s.index)
		}
	}
	return keys
}
