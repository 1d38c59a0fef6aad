package optimize

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/profile"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// What a hit costs, in nanoseconds: finding the entry, and each byte of it.
const (
	memoryHit, memoryHitPerByte = 3e3, 0.05
	diskHit, diskHitPerByte     = 20e3, 0.3
)

const (
	// Reads overlap, so time spent waiting for storage counts for only this share of CPU time.
	waitWeight = 1.0 / 8
	// A point that takes more memory must save this many times as much.
	worthMoreMemory = 1.5
	// A cache must save this share of the time of a sample that hits, and hold this share of the samples.
	leastSaving, leastFit = 0.1, cache.LeastFit
	// costly is the declared cost from which a step is taken to be worth caching before it is measured.
	costly = 4
	// entryOverhead is about what a cache spends on an entry beside its bytes.
	entryOverhead = 500
)

// CachePrefix chooses the point, before the first random step, that saves most for the bytes it takes.
type CachePrefix struct {
	Memory, Disk int64
	Samples      int64
	// Unable, if set, is why this source or run can have no cache.
	Unable string
	// Pinned, if set, is a saved plan's choice.
	Pinned *string
}

// Name implements plan.Rule.
func (CachePrefix) Name() string { return "cache_prefix" }

// option is a cache point, with its figures for each sample of the source.
type option struct {
	step               string
	bytes, saving, fit float64
}

func (o option) gain() float64 { return o.saving * o.fit }

// Apply implements plan.Rule.
func (r CachePrefix) Apply(p *plan.Plan, facts plan.Facts) (plan.Decision, error) {
	r.Memory, r.Disk = max(r.Memory-p.SeekIndexBytes, 0), max(r.Disk-p.SeekIndexBytes, 0)
	switch {
	case r.Unable != "":
		return declined("%s", r.Unable)
	case p.Columns:
		return declined("gathering columns costs less than finding cached samples")
	case r.Pinned != nil:
		return r.assume(p, *r.Pinned, "as the saved plan says")
	case facts.Profile == nil && p.Preparable() != nil && r.Memory > 0:
		return r.assume(p, p.Preparable().ID, "by declared costs")
	case facts.Profile == nil:
		return r.assume(p, guess(p), "by declared costs")
	}
	points := profile.Points(p, facts.Profile)
	if n := p.Preparable(); n != nil && r.Memory > 0 {
		// No earlier point comes near it in what it saves, which the profile cannot show once the cache is filling.
		bytes := facts.Profile[n.ID].PreparedBytes
		if fit := min(float64(r.Memory)/(bytes*float64(r.Samples)), 1); fit >= leastFit && bytes < float64(r.Memory) {
			p.CacheAfter = n.ID
			return applied([]string{fmt.Sprintf("inside %s, before its random draw: %s a sample; %.0f%% of the samples fit",
				n.ID, humanize.Bytes(uint64(bytes)), 100*fit)})
		}
	}
	waiting := waitWeight * (facts.Profile[op.SourceStep].Nanos - points[0].Nanos)
	var options []option
	for _, point := range points[:p.Cacheable()+1] {
		if o := r.weigh(point, waiting); o.saving >= leastSaving*(points[len(points)-1].Total+waiting) {
			options = append(options, o)
		}
	}
	if len(options) == 0 {
		return declined("what comes before the first random step costs too little")
	}
	best := choose(options, guess(p))
	if best.fit < leastFit {
		return declined("under %.0f%% of the samples would fit", 100*leastFit)
	}
	p.CacheAfter = best.step
	return applied([]string{fmt.Sprintf("after %s: saves %.0f µs for %s a sample; %.0f%% of the samples fit",
		best.step, best.saving/1e3, humanize.Bytes(uint64(best.bytes)), 100*best.fit)})
}

func (CachePrefix) assume(p *plan.Plan, step, why string) (plan.Decision, error) {
	if p.CacheAfter = step; step == "" {
		return declined("nothing is cached, %s", why)
	}
	if p.Prepares() {
		return applied([]string{fmt.Sprintf("inside %s, before its random draw, %s", step, why)})
	}
	return applied([]string{fmt.Sprintf("after %s, %s", step, why)})
}

func (r CachePrefix) weigh(point profile.Point, waiting float64) option {
	bytes := point.Bytes + entryOverhead
	all := bytes * float64(r.Samples)
	inMemory, fit := min(float64(r.Memory)/all, 1), min(float64(max(r.Memory, r.Disk))/all, 1)
	hit := memoryHit + memoryHitPerByte*bytes
	if fit > inMemory {
		hit += (fit - inMemory) / fit * (diskHit + diskHitPerByte*bytes)
	}
	return option{step: point.Step, bytes: bytes, saving: point.Total + waiting - hit, fit: fit}
}

// choose takes the most saving per byte, unless there is room for much more. It stays with the guess
// while that is nearly as good, so that noise in the times does not orphan what is already cached.
func choose(options []option, guessed string) option {
	best := options[0]
	for _, o := range options {
		if o.saving/o.bytes > best.saving/best.bytes {
			best = o
		}
	}
	for _, o := range options {
		if o.gain() > worthMoreMemory*best.gain() {
			best = o
		}
	}
	for _, o := range options {
		if o.step == guessed && o.gain() > 0.8*best.gain() && o.bytes < worthMoreMemory*best.bytes {
			return o
		}
	}
	return best
}

// guess is the point to use before anything is measured: after the last costly or foreign step, or
// after a later one whose result is known to be smallest.
func guess(p *plan.Plan) string {
	step, smallest := "", 0
	for _, n := range p.Steps[:p.Cacheable()] {
		if n.Cost() >= costly || n.Step.Place != op.Builtin {
			step, smallest = n.ID, 0
		}
		if step == "" || len(n.Step.Writes) == 0 {
			continue
		}
		if size, known := n.Step.Out.Fields[n.Step.Writes[0]].Size(); known && (smallest == 0 || size < smallest) {
			step, smallest = n.ID, size
		}
	}
	return step
}
