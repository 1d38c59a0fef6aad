package optimize

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// DraftHints points out the decoders that would gain by their parameter draft, and those on which it does nothing.
func DraftHints(p *plan.Plan, measured plan.Profile, total float64) []string {
	// With 16 times the pixels, a crop of a quarter of them can still be halved.
	const leastExcess, leastShare = 16, 0.3
	var hints []string
	for i, n := range p.Steps {
		if n.Step.Drafting == op.StartsDraft && !n.Drafted {
			hints = append(hints, fmt.Sprintf("`draft` does nothing in %s: a resize must follow, with only crops and flips between them.", n.ID))
		}
		if n.Step.Drafting != op.OffersDraft {
			continue
		}
		members := plan.Draft(p.Steps[i:])
		if members == nil {
			continue
		}
		last := members[len(members)-1]
		excess := measured[n.ID].DraftableBytes / max(measured[last.ID].BytesOut, 1)
		if excess >= leastExcess && measured[n.ID].Nanos+measured[last.ID].Nanos >= leastShare*total {
			hints = append(hints, fmt.Sprintf("the files are about %.0f times as large in pixels as what %s makes of them. "+
				"`draft: true` in %s would decode them at a smaller size, which is faster and changes values.", excess, last.ID, n.ID))
		}
	}
	return hints
}
