package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var siblingKeys = []string{"id", "field", "fields", "after", "keeps_boxes"}

func (d *Document) readSteps(n node) ([]Step, error) {
	if !n.isNull() && !n.isList() {
		return nil, n.pos().Errorf("steps must be a list, with a dash before each")
	}
	var steps []Step
	for _, item := range n.items() {
		step, err := d.readStep(item)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func (d *Document) readStep(n node) (Step, error) {
	step := Step{Pos: n.pos(), Args: Args{pos: n.pos()}}
	if n.isScalar() {
		return step, n.text("a step", &step.Op)
	}
	entries, err := n.entries("a step that is not just a name")
	for _, e := range entries {
		switch {
		case e.name == "id":
			err = e.value.text("id", &step.ID)
		case e.name == "field":
			err = e.value.text("field", &step.Field)
		case e.name == "fields":
			step.Fields, err = readRenamings(e.value)
		case e.name == "after":
			err = e.value.texts("after", &step.After)
		case e.name == "keeps_boxes":
			err = e.value.flag("keeps_boxes", &step.KeepsBoxes)
		case step.Op != "":
			err = e.key.pos().Errorf("%w (a step has one operator, here %s, and its parameters go under that)",
				op.Unknown("key", e.name, siblingKeys), step.Op)
		default:
			err = d.readOperator(&step, e)
		}
		if err != nil {
			break
		}
	}
	for _, held := range flatten(step.Steps, nil) {
		held.KeepsBoxes = held.KeepsBoxes || step.KeepsBoxes
	}
	if err == nil && step.Op == "" {
		err = n.pos().Errorf("this step names no operator")
	}
	if err == nil && step.Fields != nil && !d.fromPlugin(step.Op) {
		err = n.pos().Errorf("only a plugin's step takes `fields` beside its operator; indent a parameter under %s", step.Op)
	}
	return step, err
}

func (d *Document) fromPlugin(operator string) bool {
	prefix, _, _ := strings.Cut(operator, ".")
	return slices.ContainsFunc(d.Plugins, func(p Plugin) bool { return p.Name == prefix })
}

func readRenamings(n node) (map[string]string, error) {
	entries, err := n.entries("`fields` beside an operator, and not indented under it as a parameter,")
	names := map[string]string{}
	for _, e := range entries {
		if !e.value.isScalar() {
			return nil, e.value.pos().Errorf("`fields` beside an operator maps names to names; indent a parameter under its operator")
		}
		names[e.name] = e.value.Value
	}
	return names, err
}

func (d *Document) readOperator(step *Step, e entry) (err error) {
	step.Op, step.Pos = e.name, e.key.pos()
	if step.Op == AnyOrder {
		step.Steps, err = d.readSteps(e.value)
		return err
	}
	if step.Args, err = newArgs(e.value, step.Pos); err != nil {
		return err
	}
	// Plugins hold no steps, so they are free to use the name for something else.
	if d.fromPlugin(step.Op) {
		return nil
	}
	for _, arg := range step.Args.entries {
		if arg.name == "steps" && arg.value.isList() {
			step.Steps, err = d.readSteps(arg.value)
		}
	}
	return err
}

// nameSteps gives an id to each step that has none, and checks that `after` names only ids.
func nameSteps(steps []Step) error {
	all := flatten(steps, nil)
	if len(all) > maxSteps {
		return all[maxSteps].Pos.Errorf("the document has more than the limit of %d steps", maxSteps)
	}
	ids := []string{op.SourceStep}
	for _, s := range all {
		if s.ID == "" {
			continue
		}
		if slices.Contains(ids, s.ID) {
			return s.Pos.Errorf("the id %q is taken", s.ID)
		}
		ids = append(ids, s.ID)
	}
	taken, uses := map[string]bool{}, map[string]int{}
	for _, id := range ids {
		taken[id] = true
	}
	for _, s := range all {
		for s.ID == "" {
			uses[s.Op]++
			id := s.Op
			if uses[s.Op] > 1 {
				id = fmt.Sprintf("%s#%d", s.Op, uses[s.Op])
			}
			if !taken[id] {
				s.ID, taken[id], ids = id, true, append(ids, id)
			}
		}
	}
	for _, s := range all {
		for _, id := range s.After {
			if !taken[id] {
				return s.Pos.Errorf("after: %w", op.Unknown("step", id, ids[1:]))
			}
		}
	}
	return nil
}

// AllSteps lists the steps in their order, each before those that it holds.
func (d *Document) AllSteps() []*Step { return flatten(d.Steps, nil) }

func flatten(steps []Step, into []*Step) []*Step {
	for i := range steps {
		into = flatten(steps[i].Steps, append(into, &steps[i]))
	}
	return into
}
