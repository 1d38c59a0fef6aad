package plan

import (
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// userKernel wraps the kernel of a unit of plugins' steps, which know nothing of marks.
func userKernel(u Unit) op.Kernel {
	steps := make([]targets.UserStep, len(u.Nodes))
	for i, n := range u.Nodes {
		steps[i] = targets.UserStep{Step: n.Step, Kernel: forSDK(n.Step.Kernel, u.Nodes[i:i+1]), KeepsBoxes: n.Written.KeepsBoxes}
	}
	return targets.Watch(forSDK(u.Kernel, u.Nodes), steps)
}

// forSDK keeps from the kernel of some steps what their SDK cannot read.
func forSDK(kernel op.Kernel, nodes []*Node) op.Kernel {
	if slices.ContainsFunc(nodes, func(n *Node) bool { return n.Step.Opaque }) {
		whole := wholeSamples{Kernel: kernel}
		for _, n := range nodes {
			whole.ports = append(whole.ports, n.Step.Reads...)
		}
		kernel = whole
	}
	kernel = withoutMarks{kernel, nodes[0].knowsKeypoints()}
	if slices.ContainsFunc(nodes, (*Node).needsFlat) {
		kernel = withoutStructs{kernel, nodes}
	}
	return kernel
}

// withFormer adds the source's paths to a schema that has lost track of them, as after a user's step or a mix.
func (p *Plan) withFormer(s record.Schema) record.Schema {
	s.Former = p.Source.Info.Schema.Members()
	maps.DeleteFunc(s.Former, func(path string, _ record.Member) bool {
		parent, listed := s.Parent(path)
		return !s.Open && (!listed || s.Fields[parent].NotNull().Members != nil)
	})
	return s
}
