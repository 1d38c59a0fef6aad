package exec

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Meters count what executors do. The zero value is ready, and safe for concurrent use.
type Meters struct {
	samples, batches, skipped, retries, remote, waited atomic.Int64

	mu          sync.Mutex
	units       []*meter
	skippedKeys []string
}

type meter struct {
	name          string
	samples, busy atomic.Int64
}

func (m *Meters) of(name string) *meter {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, u := range m.units {
		if u.name == name {
			return u
		}
	}
	u := &meter{name: name}
	m.units = append(m.units, u)
	return u
}

func (m *meter) add(samples int, busy time.Duration) {
	m.samples.Add(int64(samples))
	m.busy.Add(int64(busy))
}

func (m *meter) addBusy(busy time.Duration) { m.add(0, busy) }

// Retried counts one retry.
func (m *Meters) Retried() { m.retries.Add(1) }

func (m *Meters) delivered(samples int) {
	m.samples.Add(int64(samples))
	m.batches.Add(1)
}

func (m *Meters) skip(failures []*SampleError) {
	const keptKeys = 20
	if len(failures) == 0 {
		return
	}
	m.skipped.Add(int64(len(failures)))
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range failures {
		if len(m.skippedKeys) < keptKeys && !slices.Contains(m.skippedKeys, f.Key) {
			m.skippedKeys = append(m.skippedKeys, f.Key)
		}
	}
}

// SkippedKeys names the first few samples that were skipped.
func (m *Meters) SkippedKeys() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.skippedKeys)
}

// Delivered is the part of a Reading that costs nothing to take.
func (m *Meters) Delivered() (samples, batches, skipped int64) {
	return m.samples.Load(), m.batches.Load(), m.skipped.Load()
}

// Reading is the state of Meters at one moment.
type Reading struct {
	Samples, Batches, Skipped, Retries, Remote int64
	Waited                                     time.Duration
	Units                                      []UnitReading
}

// UnitReading is the work of the source, a step, or several fused steps.
type UnitReading struct {
	Name    string
	Samples int64
	Busy    time.Duration
}

// Read returns the counts so far, leaving out units that have not run.
func (m *Meters) Read() Reading {
	r := Reading{
		Samples: m.samples.Load(), Batches: m.batches.Load(), Skipped: m.skipped.Load(), Retries: m.retries.Load(),
		Remote: m.remote.Load(), Waited: time.Duration(m.waited.Load()),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, u := range m.units {
		if samples := u.samples.Load(); samples > 0 {
			r.Units = append(r.Units, UnitReading{u.name, samples, time.Duration(u.busy.Load())})
		}
	}
	return r
}
