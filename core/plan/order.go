package plan

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// The operators that Plan.Order can hold, beside filters.
const (
	Shuffle  = "shuffle"
	Take     = "take"
	Repeat   = "repeat"
	Split    = "split"
	Balance  = "balance"
	Weighted = "weighted"
)

func orderOperators() []op.Operator {
	large := new(float64(1 << 40))
	return []op.Operator{
		streamOperator(newWindow, op.Spec{
			Name: Shuffle,
			Doc:  "Reads the samples in a new order each epoch. The order covers the whole source and takes no memory.",
			Params: []op.Param{{
				Name: "window", Type: op.Int, Default: 1024, Min: new(1.0), Max: new(float64(1 << 24)),
				Doc: "After a step that makes new samples, such as a flat-map: how many of them are held and mixed.",
			}},
		}),
		streamOperator(newQuota, op.Spec{
			Name:   Take,
			Doc:    "Keeps only the first samples of each epoch. Before `shuffle` they are the same ones every epoch.",
			Params: []op.Param{{Name: "count", Type: op.Int, Required: true, Min: new(1.0), Max: large, Doc: "How many, over all ranks."}},
		}),
		streamOperator(nil, op.Spec{
			Name: Repeat,
			Doc:  "Goes through the samples several times in each epoch, each time with a new shuffle and new random numbers.",
			Params: []op.Param{{
				Name: "count", Type: op.Int, Min: new(1.0), Max: large,
				Doc: "How many times. Without it there is no end, which needs `take` or `steps_per_epoch`.",
			}},
		}),
		streamOperator(nil, op.Spec{
			Name: Split,
			Doc:  "Keeps the training or the validation part of the source. The two never overlap, whatever the pipeline's seed and steps.",
			Params: []op.Param{
				{Name: "part", Type: op.String, Required: true, Choices: []string{"train", "validation"}, Doc: "The part to keep."},
				{Name: "fraction", Type: op.Float, Default: 0.1, Min: new(0.0), Max: new(1.0), Doc: "The share of the samples that is for validation."},
				{Name: "seed", Type: op.Int, Default: 0, Doc: "Chooses the parts."},
				{Name: "stratify", Type: op.String, Doc: "A field of the source, such as `label`. Each of its classes is then split by the fraction, and is in both parts."},
			},
		}),
		drawOperator(Balance, "Draws samples with replacement, so that every class comes equally often. It needs no `shuffle`.",
			op.Param{Default: "label", Doc: "The field of the source that holds each sample's class, as an integer or a string."}),
		drawOperator(Weighted, "Draws samples with replacement, each in proportion to its weight. It needs no `shuffle`.",
			op.Param{Default: "weight", Doc: "The field of the source that holds each sample's weight. A sample of weight 0 never comes."}),
	}
}

// streamOperator is an operator that usually works on indexes. Where it cannot, stream does its work,
// if there is one.
func streamOperator(stream func(op.Config) op.Streamer, spec op.Spec) op.Operator {
	spec.Kind = op.Stream
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err == nil && stream != nil {
			step.NewStream = func() op.Streamer { return stream(cfg) }
		}
		return step, err
	}}
}

// Is reports whether the step uses the named operator.
func (n *Node) Is(operator string) bool { return n.Written.Op == operator }

// Takes reports whether one of the nodes is a take, which nothing that changes the order may pass.
func Takes(nodes []*Node) bool {
	return slices.ContainsFunc(nodes, func(n *Node) bool { return n.Is(Take) })
}

// Hoist moves the steps that can work on indexes from Steps to Order. Randomness follows a sample's
// identity, so that gives the same samples.
func (p *Plan) Hoist() {
	var steps []*Node
	for _, n := range p.Steps {
		remade := slices.ContainsFunc(steps, func(s *Node) bool { return s.Kind() == op.FlatMap || s.Kind() == op.Stream })
		recounted := slices.ContainsFunc(steps, func(s *Node) bool { return !s.OneToOne() })
		hoist := !Takes(steps) && (n.Is(Shuffle) || n.Is(Repeat) || n.Draws() || (n.Is(Take) && !recounted) || (n.Is(Split) && !Takes(p.Order)))
		if hoist && !slices.Contains(IDs(p.Order), n.ID) {
			p.Order = append(p.Order, &Node{ID: n.ID, Written: n.Written, Operator: n.Operator, Params: n.Params, earlier: n.earlier})
		}
		if !hoist || (n.Is(Shuffle) && remade) {
			steps = append(steps, n)
		}
	}
	p.Steps = steps
}
