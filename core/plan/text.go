package plan

import (
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// String lists the plan, a line for each unit.
func (p *Plan) String() string {
	lines := []string{p.Source.Written.Op}
	if p.Source.Fields != nil {
		lines[0] += fmt.Sprintf(" (only %s)", strings.Join(p.Source.Fields, ", "))
	}
	for _, n := range p.Order {
		lines = append(lines, n.ID+" (on indexes)")
	}
	cut := max(p.CachePoint(), 0)
	lines = appendUnits(lines, p.Units(p.Steps[:cut]))
	if p.CacheAfter != "" {
		lines = append(lines, "cache")
	}
	lines = appendUnits(lines, p.Units(p.Steps[cut:]))
	if p.Batch.Size > 0 {
		lines = append(lines, fmt.Sprintf("batch %d", p.Batch.Size))
	}
	return strings.Join(appendUnits(lines, p.Units(p.BatchSteps)), "\n")
}

func appendUnits(lines []string, units []Unit) []string {
	for _, u := range units {
		lines = append(lines, fmt.Sprintf("%s -> %s", u.Name(), u.Nodes[len(u.Nodes)-1].Result()))
	}
	return lines
}

// Result describes what the step leaves behind: the type of the first field that it writes.
func (n *Node) Result() string {
	switch {
	case n.Kind() == op.Filter:
		return "fewer samples"
	case n.Step.Opaque:
		return "any"
	case len(n.Step.Writes) == 0:
		return strings.Join(n.Step.Out.Names(), ", ")
	}
	t, _ := n.Step.Out.Lookup(n.Step.Writes[0])
	return t.String()
}
