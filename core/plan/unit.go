package plan

import (
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Unit is what the executor runs in one call: a step, or several that their provider has fused.
type Unit struct {
	Nodes []*Node
	op.Fused
}

// Name joins the ids of the unit's steps.
func (u Unit) Name() string { return strings.Join(IDs(u.Nodes), " + ") }

// Units cuts consecutive bound steps into units. If the plan fuses, it asks each provider how many of
// its adjacent steps it can run as one.
func (p *Plan) Units(nodes []*Node) []Unit {
	var units []Unit
	for len(nodes) > 0 {
		unit := Unit{Nodes: nodes[:1], Fused: op.Fused{Kernel: nodes[0].Step.Kernel}}
		if run := fusible(nodes); p.Fuse && len(run) > 1 {
			if fused, n := run[0].Fuser.Fuse(run); n > 1 {
				unit = Unit{Nodes: nodes[:n], Fused: fused}
			}
		}
		if first := nodes[0]; first.Step.Foreign() && first.Kind() != op.Composite && unit.Kernel != nil {
			unit.Kernel = userKernel(unit)
		}
		unit.Kernel = p.withPaths(unit)
		units, nodes = append(units, unit), nodes[len(unit.Nodes):]
	}
	return units
}

func fusible(nodes []*Node) []*op.Step {
	var run []*op.Step
	var flat, structs bool
	for _, n := range nodes {
		if n.Step.Fuser == nil || n.Step.Fuser != nodes[0].Step.Fuser || (!n.OneToOne() && n.Kind() != op.Filter) {
			break
		}
		if n.Step.Foreign() && n.knowsKeypoints() != nodes[0].knowsKeypoints() {
			break
		}
		flat, structs = flat || n.needsFlat(), structs || n.Operator.Spec.Structs
		if flat && structs {
			break
		}
		run = append(run, n.Step)
	}
	return run
}
