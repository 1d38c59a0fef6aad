package plan

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// userKernel wraps the kernel of a unit of plugins' steps, which know nothing of marks.
func userKernel(u Unit) op.Kernel {
	steps := make([]targets.UserStep, len(u.Nodes))
	for i, n := range u.Nodes {
		steps[i] = targets.UserStep{Step: n.Step, Kernel: withoutMarks{wholeSamples{n.Step.Kernel, n.Step}, n.knowsKeypoints()}, KeepsBoxes: n.Written.KeepsBoxes}
	}
	return targets.Watch(withoutMarks{u.Kernel, u.Nodes[0].knowsKeypoints()}, steps)
}
