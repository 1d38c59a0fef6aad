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
		steps[i] = targets.UserStep{Step: n.Step, Kernel: forSDK(n.Step.Kernel, u.Nodes[i:i+1]), KeepsBoxes: n.Written.KeepsBoxes, Mirrors: n.In.Mirrors}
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

// schemaAfter is what a bound step gives. It keeps what was known of the paths where the step has lost track of them,
// as a user's step does. What a step writes has the type that the step gave it.
func schemaAfter(n *Node) record.Schema {
	s := n.Step.Out
	former := n.In.Members()
	maps.Copy(former, s.Former)
	for _, path := range n.Step.Writes {
		if _, known := former[path]; known {
			former[path] = record.Member{}
		}
	}
	maps.DeleteFunc(former, func(path string, _ record.Member) bool {
		_, isField := s.Fields[path]
		parent, isPath := s.Parent(path)
		return !s.Open && !isField && (!isPath || s.Fields[parent].NotNull().Members != nil)
	})
	s.Former = former
	return s
}
