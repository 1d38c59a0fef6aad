package optimize

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/internal/control"
	"github.com/cedar-engine/cedar-engine/core/internal/profile"
	"github.com/cedar-engine/cedar-engine/core/internal/stages"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

const (
	// What each end of a link spends, in nanoseconds, on a sample and on each of its bytes.
	wirePerSample, wirePerByte = 2e3, 0.8
	// writePerByte is the time to write or copy a byte of a sample.
	writePerByte = 0.1
	// provePerSample is the time to look up a sample's version.
	provePerSample = 4e3
	// A worker is used if it leaves the trainer at most mostLeft of a sample's CPU time, and if its link
	// carries at least leastLink of what one core makes. Below that, delays would eat the gain.
	mostLeft, leastLink = 0.7, 0.2
	// A cut at the cache point fills the trainer's cache, and so wins with this share of another's gain.
	fillingShare = 0.85
)

// Offload chooses the steps that a remote worker runs. It changes no plan, since each worker gets a cut
// of its own, and the steps on either side of that are fused anew.
type Offload struct {
	Plan    *plan.Plan
	Profile plan.Profile
	// Cores is the number of the trainer's workers. With Only, their time is all that counts.
	Cores int
	Only  bool
}

// Place decides for a worker, which is one of that many.
func (r Offload) Place(w control.Worker, workers int) (control.Cut, plan.Decision) {
	d := plan.Decision{Rule: "offload"}
	cuts, obstacle := r.cuts(w)
	if len(cuts) == 0 {
		d.Reason = obstacle
		return control.Cut{}, d
	}
	best := cuts[0]
	for _, c := range cuts {
		if fine, bestFine := r.objection(c, w) == "", r.objection(best, w) == ""; fine && !bestFine ||
			fine == bestFine && r.worth(c, w, workers) >= r.worth(best, w, workers) {
			best = c
		}
	}
	if d.Reason = r.objection(best, w); d.Reason == "" {
		d.Applied, d.Reason = true, r.describe(best, w)
	}
	if obstacle != "" {
		d.Reason += "; " + obstacle
	}
	return best, d
}

// cuts lists every run of steps that the worker can take, and names the first step that it cannot.
func (r Offload) cuts(w control.Worker) (cuts []control.Cut, obstacle string) {
	first, end := stages.Movable(r.Plan)
	if first == end {
		return nil, "there is no step that another machine could run"
	}
	costs := r.costs(first, end)
	for from := first; from < end; from++ {
		for to := from + 1; to <= end; to++ {
			if why := refusal(r.Plan, w, to-1); why != "" {
				if obstacle == "" {
					obstacle = fmt.Sprintf("%s stays local: %s", r.Plan.Steps[to-1].ID, why)
				}
				break
			}
			cuts = append(cuts, costs.cut(from, to, w.Reads && from == 0))
		}
	}
	return cuts, obstacle
}

func refusal(p *plan.Plan, w control.Worker, step int) string {
	if why := stages.Stays(p.Steps[step]); why != "" || w.Refusals == nil {
		return why
	}
	return w.Refusals[step]
}

// stageCosts prices the parts of the steps from first up to end.
type stageCosts struct {
	first, end int
	points     []profile.Point
	// rest holds, by step, the time from there to the end.
	rest []float64
	read float64
}

func (r Offload) costs(first, end int) stageCosts {
	c := stageCosts{first: first, end: end, points: profile.Points(r.Plan, r.Profile), rest: make([]float64, end+1)}
	step := end
	for _, u := range slices.Backward(r.Plan.Units(r.Plan.Steps[first:end])) {
		afterKernel := c.rest[step]
		for range u.Nodes {
			point := c.points[step]
			step--
			if c.rest[step] = c.rest[step+1] + point.Nanos; point.Fused > 0 {
				c.rest[step] = afterKernel + point.Fused
			}
		}
	}
	if r.Plan.Source.Info.Shards == 0 { // A stream is read apart from its steps.
		c.read = c.points[0].Nanos
	}
	return c
}

// of is the time of some steps. Where they end inside a kernel, it is that kernel less its tail, and
// a pass to write what the kernel would not have written.
func (c stageCosts) of(from, to int) float64 {
	nanos := max(c.rest[from]-c.rest[to], 0)
	if from < to && c.points[to].Fused > 0 {
		nanos += writePerByte * c.points[to].Bytes
	}
	return nanos
}

func (c stageCosts) cut(from, to int, reads bool) control.Cut {
	cut := control.Cut{
		From: from, To: to, Reads: reads, Bytes: c.points[to].Bytes,
		Local: max(c.read+c.of(c.first, c.end), 1), Near: c.of(c.first, from) + c.of(to, c.end), Far: c.of(from, to),
	}
	if to == c.end { // No kernel writes it into the batch.
		cut.Near += writePerByte * cut.Bytes
	}
	if reads {
		cut.Near, cut.Far = cut.Near+min(provePerSample, c.read), cut.Far+provePerSample+c.read
	} else {
		cut.Near, cut.Bytes = cut.Near+c.read, cut.Bytes+c.points[from].Bytes
	}
	cut.Wire = wirePerSample + wirePerByte*cut.Bytes
	cut.Near, cut.Far = cut.Near+cut.Wire, cut.Far+cut.Wire
	return cut
}

// rate is the samples a nanosecond that the worker can make and send.
func rate(c control.Cut, w control.Worker) float64 {
	return min(float64(w.Cores)/c.Far, w.Bandwidth/max(c.Bytes, 1))
}

// worth ranks cuts by the samples that all machines make together, or with Only by the trainer's time.
func (r Offload) worth(c control.Cut, w control.Worker, workers int) float64 {
	if r.Only {
		return -c.Near
	}
	gain := min(float64(workers)*rate(c, w), float64(r.Cores)/c.Near) * (1 - c.Near/c.Local)
	if c.To == r.Plan.CachePoint() {
		gain /= fillingShare
	}
	return gain
}

func (r Offload) objection(c control.Cut, w control.Worker) string {
	switch transfer := c.Bytes / w.Bandwidth; {
	case r.Only:
	case c.Near > mostLeft*c.Local:
		return fmt.Sprintf("a sample takes %.0f µs here, and would still take %.0f µs with a worker", c.Local/1e3, c.Near/1e3)
	case transfer*leastLink > c.Local:
		return fmt.Sprintf("a sample takes %.0f µs here, and its %s would take %.0f µs to cross the link at %s/s",
			c.Local/1e3, humanize.Bytes(uint64(c.Bytes)), transfer/1e3, humanize.Bytes(uint64(1e9*w.Bandwidth)))
	}
	return ""
}

func (r Offload) describe(c control.Cut, w control.Worker) string {
	steps, input := r.Plan.Steps[c.From].ID, "is sent the samples"
	if c.To > c.From+1 {
		steps += " to " + r.Plan.Steps[c.To-1].ID
	}
	if c.Reads {
		input = "reads the source itself"
	}
	return fmt.Sprintf("runs %s and %s; %s a sample cross the link at %s/s, which leaves %.0f of %.0f µs here; about %s samples/s",
		steps, input, humanize.Bytes(uint64(c.Bytes)), humanize.Bytes(uint64(1e9*w.Bandwidth)), c.Near/1e3, c.Local/1e3,
		humanize.Comma(int64(1e9*rate(c, w))))
}
