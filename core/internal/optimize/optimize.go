// Package optimize holds the optimizer's rules, one to a file.
package optimize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Outcome is a plan with the decisions that led to it.
type Outcome struct {
	Plan      *plan.Plan
	Decisions []plan.Decision
}

// Apply runs rules in order, each on a copy, and checks the plan's types after each. It leaves o as it is.
func (o Outcome) Apply(facts plan.Facts, rules ...plan.Rule) (Outcome, error) {
	o.Decisions = slices.Clone(o.Decisions)
	for _, rule := range rules {
		candidate := o.Plan.Clone()
		decision, err := rule.Apply(candidate, facts)
		if err != nil {
			return o, err
		}
		if decision.Applied {
			if err := candidate.Rebind(); err != nil {
				return o, fmt.Errorf("the rule %s made a plan whose types do not fit: %w", rule.Name(), err)
			}
			o.Plan = candidate
		}
		if decision.Rule = rule.Name(); decision.Reason != "" {
			o.Decisions = append(o.Decisions, decision)
		}
	}
	return o, nil
}

// applied is the decision of a rule that lists what it did.
func applied(changes []string) (plan.Decision, error) {
	return plan.Decision{Applied: len(changes) > 0, Reason: strings.Join(changes, "; ")}, nil
}

func declined(format string, args ...any) (plan.Decision, error) {
	return plan.Decision{Reason: fmt.Sprintf(format, args...)}, nil
}

// trySteps gives the plan other steps, if they fit and give samples of the same types.
func trySteps(p *plan.Plan, steps []*plan.Node) bool {
	candidate := *p
	candidate.Steps = steps
	trial := candidate.Clone()
	if trial.Rebind() != nil || !trial.Output().Equal(p.Output()) {
		return false
	}
	*p = *trial
	return true
}

// moved returns nodes with the one at from put at to, which is earlier.
func moved(nodes []*plan.Node, from, to int) []*plan.Node {
	return slices.Concat(nodes[:to], nodes[from:from+1], nodes[to:from], nodes[from+1:])
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return touches(b, name) })
}

// decidesPresence reports whether n may add or remove one of the optional fields. Where no schema lists
// a field, a step that removes it is known only by reading it.
func decidesPresence(n *plan.Node, optional []string) bool {
	return n.OneToOne() && slices.ContainsFunc(optional, func(field string) bool {
		_, before := n.In.Lookup(field)
		_, after := n.Step.Out.Lookup(field)
		_, listed := n.Step.Out.Fields[field]
		return before != after || !listed && touches(n.Step.Reads, field) && !slices.Contains(n.Step.Optional, field)
	})
}

// touches reports whether one of the names is field, or a path into it, or what it is a path into.
func touches(names []string, field string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return record.Within(name, field) || record.Within(field, name) })
}
