package optimize

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/internal/profile"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

const (
	// indexSaving is about the share of a decoder's time that an index saves.
	indexSaving = 0.3
	// usualIndex is the size that an index is taken to have until some are measured.
	usualIndex = 3000
)

// SeekIndex lets decoders keep an index of each file, and gives those the cache's room first if they save more for their bytes.
type SeekIndex struct {
	Memory, Disk int64
	Samples      int64
	// Unable, if set, is why this run can keep no index.
	Unable string
	// Alone says that no samples are cached beside the indexes.
	Alone bool
}

// Name implements plan.Rule.
func (SeekIndex) Name() string { return "seek_index" }

// Apply implements plan.Rule.
func (r SeekIndex) Apply(p *plan.Plan, facts plan.Facts) (plan.Decision, error) {
	at := slices.IndexFunc(p.Steps, func(n *plan.Node) bool { return n.Step.SeekIndex != "" })
	switch {
	case at < 0:
		return plan.Decision{}, nil
	case r.Unable != "":
		return declined("%s", r.Unable)
	}
	p.SeekIndexes = true
	id, bytes := p.Steps[at].ID, float64(usualIndex)
	if facts.Profile != nil {
		bytes = 0
		for _, n := range p.Steps {
			if n.Step.SeekIndex != "" {
				bytes += facts.Profile[n.ID].PreparedBytes
			}
		}
	}
	if bytes == 0 {
		return plan.Decision{Applied: true}, nil // The first files can have none, but later ones may.
	}
	if facts.Profile != nil && r.outdone(p, facts.Profile, at, bytes+entryOverhead) {
		return applied([]string{id + ", only for samples that are not cached, in the room that those leave"})
	}
	all, room := (bytes+entryOverhead)*float64(max(r.Samples, 1)), float64(max(r.Memory, r.Disk))
	const spread = 1.1 // The first files may be smaller than the rest.
	p.SeekIndexBytes = int64(min(spread*all, room))
	if facts.Profile == nil {
		return applied([]string{id + ", by declared costs"})
	}
	return applied([]string{fmt.Sprintf("%s, for %s a sample; %.0f%% of the samples fit", id, humanize.Bytes(uint64(bytes)), 100*min(room/all, 1))})
}

// outdone reports whether some cache point after the decoder holds every sample, or saves more for each byte than an index.
func (r SeekIndex) outdone(p *plan.Plan, measured plan.Profile, at int, bytes float64) bool {
	if draft := p.Steps[at]; draft.Drafted { // Its last step does the decoding.
		members := plan.Draft(p.Steps[at:])
		at = slices.Index(p.Steps, members[len(members)-1])
	}
	if r.Alone || at >= p.Cacheable() {
		return false
	}
	points := profile.Points(p, measured)[at+1 : p.Cacheable()+1]
	samples := CachePrefix{Memory: r.Memory, Disk: r.Disk, Samples: r.Samples}
	return slices.ContainsFunc(points, func(point profile.Point) bool {
		o := samples.weigh(point, 0)
		return o.fit == 1 || o.saving/o.bytes > indexSaving*points[0].Nanos/bytes
	})
}
