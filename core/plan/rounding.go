package plan

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// markRounding tells the last step of each chain that asks for half precision to round, and reports whether there is one.
func markRounding(nodes []*Node) (asked bool) {
	for i, n := range nodes {
		if n.Step.Precision == 0 {
			continue
		}
		asked = true
		field := n.Step.Writes[0]
		last := chainEnd(nodes[i:], field)
		if last.Round == nil {
			last.Round = map[string]record.DType{}
		}
		last.Round[field] = n.Step.Precision
	}
	return asked
}

// chainEnd returns the last step that writes the field before one that cannot carry on the first's chain.
func chainEnd(nodes []*Node, field string) *Node {
	last := nodes[0]
	for _, n := range nodes[1:] {
		s := n.Step
		_, kept := s.Out.Lookup(field)
		switch {
		case s.Opaque || !kept:
			return last
		case s.Chains && slices.Contains(s.Writes, field):
			last = n
		case passesOn(s, field):
		default:
			return last
		}
	}
	return last
}

func passesOn(s *op.Step, field string) bool {
	return !slices.Contains(s.Writes, field) && (s.Forwards || !slices.Contains(s.Reads, field))
}

// SetRound binds a node from NewNode again, as the end of the chains that another plan found, and with its Drafted.
func (p *Plan) SetRound(n *Node, round map[string]record.DType) (err error) {
	n.Round = round
	n.Step, err = p.bind(n, n.In, false)
	return err
}
