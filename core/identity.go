package core

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/plan"
)

// stepIdentity is how checkpoints and saved plans recognize a step.
type stepIdentity struct {
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint"`
	// node is set for a step of the running pipeline.
	node *plan.Node
}

func (s stepIdentity) fits(stored stepIdentity) bool {
	return s.ID == stored.ID && (s.Fingerprint == stored.Fingerprint || s.node != nil && s.node.Fits(stored.Fingerprint))
}

// steps identifies the pipeline as written, from its source on.
func (l *Loader) steps() []stepIdentity {
	p := l.written
	steps := []stepIdentity{{p.Source.Written.Op, p.Source.Fingerprint(), nil}}
	add := func(nodes []*plan.Node) {
		for _, n := range nodes {
			steps = append(steps, stepIdentity{n.ID, n.Fingerprint(), n})
		}
	}
	add(p.Order)
	add(p.Steps)
	steps = append(steps, stepIdentity{"batch", p.Batch.Fingerprint(), nil})
	add(p.BatchSteps)
	return steps
}

// compareSteps says how the pipeline differs from one that was stored.
func compareSteps(stored, now []stepIdentity) []string {
	var differences []string
	find := func(steps []stepIdentity, id string) int {
		return slices.IndexFunc(steps, func(s stepIdentity) bool { return s.ID == id })
	}
	for _, s := range stored {
		if find(now, s.ID) < 0 {
			differences = append(differences, fmt.Sprintf("step %s is gone", s.ID))
		}
	}
	for _, s := range now {
		if find(stored, s.ID) < 0 {
			differences = append(differences, fmt.Sprintf("step %s is new", s.ID))
		} else if !slices.ContainsFunc(stored, s.fits) {
			differences = append(differences, fmt.Sprintf("step %s has other parameters or code", s.ID))
		}
	}
	if len(differences) == 0 && !slices.EqualFunc(now, stored, stepIdentity.fits) {
		differences = append(differences, "the steps are in another order")
	}
	return differences
}
