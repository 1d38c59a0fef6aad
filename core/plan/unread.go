package plan

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Unread names the field whose file may be left unread before these steps, since one of them opens
// it and none before that one looks at it. It is empty if there is no such field.
func Unread(nodes []*Node) string {
	at := slices.IndexFunc(nodes, func(n *Node) bool { return n.Step.Opens != "" })
	if at < 0 {
		return ""
	}
	field := nodes[at].Step.Opens
	for _, n := range nodes[:at] {
		if !ignores(n, field) {
			return ""
		}
	}
	return field
}

// ignores reports whether the step leaves a field in its item, and never looks at it.
func ignores(n *Node, field string) bool {
	_, kept := n.Step.Out.Lookup(field)
	sameItem := n.Kind() == op.Map || n.Kind() == op.Filter
	return sameItem && kept && !n.Step.Opaque && !n.Step.WithTargets && passesOn(n.Step, field)
}

// UnreadAfter is Unread for what n leaves to the later steps. The steps inside a composite read their files whole.
func UnreadAfter(n *Node, later []*Node) string {
	if n.Kind() != op.Map {
		return ""
	}
	return Unread(later)
}
