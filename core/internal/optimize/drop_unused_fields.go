package optimize

import (
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// DropUnusedFields keeps the source from reading fields that reach no batch, and removes the steps
// that only write such fields. It is part of every plan, so that all plans fail the same samples.
type DropUnusedFields struct{}

// Name implements plan.Rule.
func (DropUnusedFields) Name() string { return "drop_unused_fields" }

// Apply implements plan.Rule.
func (DropUnusedFields) Apply(p *plan.Plan, _ plan.Facts) (plan.Decision, error) {
	var changes, optional []string
	// While all holds, fields that no schema lists may be needed too.
	needed, all := setOf(p.SampleSchema().Names()), p.SampleSchema().Open
	for i := len(p.Steps) - 1; i >= 0; i-- {
		n := p.Steps[i]
		step := n.Step
		if all { // An opaque step further on reads the listed fields too.
			maps.Copy(needed, setOf(step.Out.Names()))
		}
		dead := n.OneToOne() && !step.Opaque && len(step.Writes) > 0 && !decidesPresence(n, optional) &&
			!slices.ContainsFunc(step.Writes, func(field string) bool { return all || uses(needed, step.Out, field) })
		if dead && trySteps(p, slices.Delete(slices.Clone(p.Steps), i, i+1)) {
			changes = append(changes, "never runs "+n.ID)
			continue
		}
		if step.Forwards { // It may hand on only a part of a struct.
			clear(needed)
		} else if n.Kind() == op.Map {
			// A step that writes a path still needs the structs that it writes into.
			maps.DeleteFunc(needed, func(field string, _ bool) bool {
				_, isPath := step.Out.Parent(field)
				return !isPath && slices.Contains(step.Writes, field)
			})
		}
		maps.Copy(needed, setOf(step.Reads))
		optional = append(optional, step.Optional...)
		all = step.Opaque || (all && step.Out.Open)
	}
	schema := p.Source.Info.Schema
	unread := slices.DeleteFunc(schema.Leaves().Names(), func(field string) bool { return uses(needed, schema, field) })
	if all || (len(unread) == 0 && !schema.Open) {
		return applied(changes)
	}
	p.Source.Fields = append([]string{}, slices.Sorted(maps.Keys(needed))...)
	if schema.Open {
		return applied(append(changes, "reads only "+strings.Join(p.Source.Fields, ", ")))
	}
	return applied(append(changes, "never reads "+strings.Join(unread, ", ")))
}

// uses reports whether any part of a field is needed.
func uses(needed map[string]bool, schema record.Schema, field string) bool {
	if needed[field] {
		return true
	}
	for name := range needed {
		if schema.Overlap(name, field) {
			return true
		}
	}
	return false
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}
