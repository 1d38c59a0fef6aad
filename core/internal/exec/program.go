package exec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/internal/cache"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// program is a Program in the form that workers run.
type program struct {
	plan    *plan.Plan
	dataset op.Dataset
	info    op.DatasetInfo
	reading *meter
	// source, if set, lets a Dataset that no step follows write straight into the batch.
	source *unit

	// head follows the source. With a cache it is for the samples that will not be kept, which
	// so get the same fusion as with no cache; the others take toCache and fromCache.
	head, toCache, fromCache stage
	cache                    *cache.View
	seekIndexes              op.SeekIndexes
	// prepares says that toCache ends with the Prepare of the first step of fromCache.
	prepares bool
	// unread is the field whose file the source may leave unread.
	unread string
	// results is what the cache's keys start from where samples are given, as on a host.
	results     string
	serial      []*plan.Node
	back, batch stage

	// columns are gathered if the plan keeps tables in columns. A batch's rows then always take allSteps
	// from the source, even if a lane has seen them.
	columns  []sourceColumn
	allSteps stage

	crossing bool // some step runs in another process
	// direct says that workers take samples from the source straight into their batches.
	direct bool
	// headless says that the source is streamed, and that no step comes before its lanes.
	headless bool
}

type stage struct {
	units []unit
}

type unit struct {
	name   string
	nodes  []*plan.Node
	kernel op.Kernel
	meter  *meter
	// unread is the field whose file the unit may leave unread.
	unread string
	// final reports whether what the unit leaves in a field is what the batch gets. It may be nil.
	final func(field string) bool
}

func compile(p Program, meters *Meters, skips bool) *program {
	out := &program{plan: p.Plan, dataset: p.Dataset, info: p.Dataset.Info(), cache: p.Cache, seekIndexes: p.SeekIndexes, reading: meters.of(op.SourceStep)}
	b := stageBuilder{p.Plan, meters, p.Instrument}
	head, serial, back := stages.Cut(p.Plan)
	out.headless = out.info.Shards > 0 && len(head) == 0
	// A lane puts the next sample in the place of one that the source fails, and so has to see it first.
	out.direct = p.Plan.OneToOne() && (out.info.Shards == 0 || !skips)
	if out.direct {
		head, back = back, nil
	}
	out.prepares = p.Plan.Prepares()
	b.head(out, head, p.Plan.CachePoint(), out.direct)
	if out.direct && len(head) == 0 && p.Cache == nil {
		out.source = &unit{final: p.Plan.Source.Wants}
	}
	if !out.headless {
		b.instrument = nil
	}
	if p.Plan.Columns {
		out.columns, out.allSteps = sourceColumns(p.Plan), b.stage(p.Plan.Steps, true)
	}
	out.serial, out.back = serial, b.stage(back, true)
	b.instrument = nil
	out.batch = b.stage(p.Plan.BatchSteps, true)
	out.crossing = out.info.Computes || slices.ContainsFunc(p.Plan.Steps, func(n *plan.Node) bool { return n.Step.Place == op.Subprocess })
	return out
}

// stageOf is what follows the source for the samples of a parcel, or of a batch if that is nil.
func (p *program) stageOf(parcel *parcel) *stage {
	if p.plan.Columns && parcel == nil {
		return &p.allSteps
	}
	return &p.head
}

type stageBuilder struct {
	plan       *plan.Plan
	meters     *Meters
	instrument func(plan.Unit) op.Kernel
}

func (b stageBuilder) stage(nodes []*plan.Node, intoBatch bool) stage {
	s := newStage(b.plan.Units(nodes), intoBatch, b.instrument)
	for i := range s.units {
		s.units[i].meter = b.meters.of(s.units[i].name)
	}
	return s
}

// head gives p the stages that follow its source. If it has a cache, that comes after the first cached nodes.
func (b stageBuilder) head(p *program, nodes []*plan.Node, cached int, intoBatch bool) {
	p.head, p.unread = b.stage(nodes, intoBatch), plan.Unread(nodes)
	if p.cache == nil {
		return
	}
	p.toCache, p.fromCache = b.stage(nodes[:cached], false), b.stage(nodes[cached:], intoBatch)
	if p.prepares {
		p.toCache.units = append(p.toCache.units, b.preparing(nodes[cached], p.cache, p.info.Len))
		cached++
	}
	p.unread = plan.Unread(nodes[:cached])
}

// preparing is the unit that runs a step's Prepare. It passes over a sample so large that hardly any like it would fit.
// The optimizer finds that out only from the first samples, and those would by then have filled the cache.
func (b stageBuilder) preparing(n *plan.Node, into *cache.View, samples int64) unit {
	capacity, _ := into.Capacity()
	largest := int64(float64(capacity) / max(cache.LeastFit*float64(samples), 1))
	name := n.ID + " (for the cache)"
	return unit{name: name, nodes: []*plan.Node{n}, meter: b.meters.of(name), kernel: op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
		for it := range c.Live() {
			n.Step.Prepare(ctx, c, it, min(into.MemoryRoom(), largest))
		}
		return ctx.Err()
	})}
}

// resultsRevision must rise when a release changes what a built-in source or step makes of the same
// input and parameters, so that no cache serves the earlier result.
const resultsRevision = "3"

// ResultsFingerprint identifies what steps make of any one sample of a source.
func ResultsFingerprint(source plan.Source, steps []*plan.Node) string {
	parts := []string{resultsRevision, source.Fingerprint(), fmt.Sprintf("%#v", source.Fields)}
	for _, step := range steps {
		parts = append(parts, step.Fingerprint(), step.Libraries())
	}
	return plan.Hash(parts...)
}

// SeekIndexFormats names those that steps keep, or is empty.
func SeekIndexFormats(steps []*plan.Node) string {
	var formats []string
	for _, n := range steps {
		if format := n.Step.SeekIndex; format != "" && !slices.Contains(formats, format) {
			formats = append(formats, format)
		}
	}
	return strings.Join(formats, ", ")
}

func newStage(units []plan.Unit, intoBatch bool, instrument func(plan.Unit) op.Kernel) stage {
	var s stage
	for i, u := range units {
		compiled := unit{name: u.Name(), nodes: u.Nodes, kernel: u.Kernel}
		var later []*plan.Node
		for _, next := range units[i+1:] {
			later = append(later, next.Nodes...)
		}
		compiled.unread = plan.UnreadAfter(u.Nodes[len(u.Nodes)-1], later)
		if instrument != nil {
			compiled.kernel = instrument(u)
		}
		if intoBatch {
			compiled.final = func(field string) bool { return untouched(field, units[i+1:]) }
		}
		s.units = append(s.units, compiled)
	}
	return s
}

func untouched(field string, later []plan.Unit) bool {
	for _, u := range later {
		for _, n := range u.Nodes {
			_, kept := n.Step.Out.Lookup(field)
			read := !n.Step.Forwards && slices.Contains(n.Step.Reads, field)
			if !kept || n.Step.Opaque || read || slices.Contains(n.Step.Writes, field) {
				return false
			}
		}
	}
	return true
}

// share fills an item with a view of s that kernels will not write to.
func share(it *op.Item, s *record.Sample) {
	it.Key, it.Seed, it.Fields = s.Key, s.Seed, it.Fields[:0]
	for _, f := range s.Fields {
		it.Fields = append(it.Fields, record.Field{Name: f.Name, Value: f.Value.Share()})
	}
}
