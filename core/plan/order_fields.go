package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func drawOperator(name, doc string, field op.Param) op.Operator {
	field.Name, field.Type = "field", op.String
	operator := streamOperator(nil, op.Spec{Name: name, Doc: doc, Params: []op.Param{field, {
		Name: "count", Type: op.Int, Min: new(1.0), Max: new(float64(1 << 36)),
		Doc: "The draws in an epoch, over all ranks. The default is the number of samples.",
	}}})
	operator.Bind = func(cfg op.Config) (*op.Step, error) {
		cfg.Field = "" // It names a field of the source, which ChoosesBy gives.
		return op.NewStep(operator.Spec, cfg)
	}
	return operator
}

// Draws reports whether the step draws samples with replacement.
func (n *Node) Draws() bool { return n.Is(Balance) || n.Is(Weighted) }

// ChoosesBy names the field of the source that the step needs for all samples before it can choose any.
// It is empty for most steps.
func (n *Node) ChoosesBy() string {
	switch {
	case n.Is(Split):
		return n.Params.String("stratify")
	case !n.Draws():
		return ""
	case n.Written.Field != "":
		return n.Written.Field
	}
	return n.Params.String("field")
}

// Follows reports whether other was written before n, which chooses by a field.
func (n *Node) Follows(other *Node) bool { return slices.Contains(n.earlier, other.ID) }

// checkPlace refuses an order of steps that has no meaning, given those that were written before n.
func (n *Node) checkPlace(earlier []*Node) error {
	if n.Draws() && n.ChoosesBy() == "" {
		return errors.New("its field has no name")
	}
	at := slices.IndexFunc(earlier, (*Node).Draws)
	switch {
	case at < 0:
	case n.Draws():
		return fmt.Errorf("%s already says how often each sample is drawn; keep one of the two steps", earlier[at].ID)
	case n.Is(Split):
		return fmt.Errorf("it must come before %s, so that samples are drawn from one part only", earlier[at].ID)
	}
	return nil
}

// CheckChoice refuses a step that chooses by a field if the source's values of that are not those that would
// reach it. P is the plan as written.
func (p *Plan) CheckChoice(n *Node) error {
	field := n.ChoosesBy()
	for _, before := range p.Steps {
		switch {
		case !n.Follows(before) || before.Kind() == op.Filter || before.Is(Take):
		case !before.OneToOne():
			return fmt.Errorf("it chooses among the source's samples, so it must come before %s, which makes new ones", before.ID)
		case before.Step.Opaque || slices.ContainsFunc(before.Step.Writes, func(name string) bool { return before.In.Overlap(name, field) }):
			return fmt.Errorf("it reads %q from the source, but %s may change that field; put it before that step, "+
				"and have the source give the field", field, before.ID)
		}
	}
	if _, ok := p.Source.Info.Schema.Lookup(field); !ok {
		return op.Unknown("field", field, p.Source.Info.Schema.Names())
	}
	return nil
}
