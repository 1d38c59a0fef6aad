package plan

import "github.com/cedar-engine/cedar-engine/core/op"

// markDrafts sets Drafted on the steps of each draft, and reports whether there is one.
func markDrafts(nodes []*Node) (found bool) {
	for i, n := range nodes {
		if n.Step.Drafting != op.StartsDraft {
			continue
		}
		for _, member := range Draft(nodes[i:]) {
			member.Drafted, found = true, true
		}
	}
	return found
}

// Draft returns the steps that would take part in a draft which the first one starts. There are none if a
// step that may look at the field comes before one that ends the draft.
func Draft(nodes []*Node) []*Node {
	members, field := nodes[:1:1], nodes[0].Step.Reads[0]
	if isDotted(field) { // Each step stores a path's value in its struct, where steps that read the struct see it.
		return nil
	}
	for _, n := range nodes[1:] {
		s := n.Step
		switch {
		case s.Drafting == op.EndsDraft && s.Reads[0] == field:
			return append(members, n)
		case s.Drafting == op.KeepsDraft && s.Reads[0] == field:
			members = append(members, n)
		case !ignores(n, field) || s.Place != op.Builtin:
			return nil
		}
	}
	return nil
}
