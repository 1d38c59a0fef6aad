package optimize

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// CropEarly moves a crop before the pointwise steps on its image, which then see fewer pixels and give
// the same bits.
type CropEarly struct{}

// Name implements plan.Rule.
func (CropEarly) Name() string { return "crop_early" }

// Apply implements plan.Rule.
func (CropEarly) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	var changes []string
	for i := range p.Steps {
		crop, to := p.Steps[i], i
		for to > 0 && commute(p.Steps[to-1], p.Steps[to]) && trySteps(p, moved(p.Steps, to, to-1)) {
			to--
		}
		if to < i {
			changes = append(changes, fmt.Sprintf("%s runs before %s", crop.ID, p.Steps[to+1].ID))
		}
	}
	return applied(changes)
}

func commute(pointwise, crop *plan.Node) bool {
	a, b := pointwise.Step, crop.Step
	return a.Pointwise && pointwise.OneToOne() && !a.Opaque && b.Crops && crop.Kind() == op.Map && !b.Opaque &&
		!crop.MustFollow(pointwise) && len(a.Reads) == 1 && slices.Equal(a.Reads, a.Writes) &&
		len(b.Reads) > 0 && b.Reads[0] == a.Reads[0] && slices.Contains(b.Writes, a.Reads[0])
}
