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
}

// steps identifies the pipeline as written, from its source on.
func (l *Loader) steps() []stepIdentity {
	p := l.written
	steps := []stepIdentity{{p.Source.Written.Op, p.Source.Fingerprint()}}
	add := func(nodes []*plan.Node) {
		for _, n := range nodes {
			steps = append(steps, stepIdentity{n.ID, n.Fingerprint()})
		}
	}
	add(p.Order)
	add(p.Steps)
	steps = append(steps, stepIdentity{"batch", p.Batch.Fingerprint()})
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
		} else if !slices.Contains(stored, s) {
			differences = append(differences, fmt.Sprintf("step %s has other parameters or code", s.ID))
		}
	}
	if len(differences) == 0 && !slices.Equal(stored, now) {
		differences = append(differences, "the steps are in another order")
	}
	return differences
}
