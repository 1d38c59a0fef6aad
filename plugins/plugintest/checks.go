package plugintest

import (
	"context"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// check is one property that the engine relies on.
type check struct {
	name string
	run  func(*trial, context.Context) error
	// basic means that later checks would blame the wrong cause once this one has failed.
	basic bool
}

func checksFor(step *op.Step, fresh *instance) []check {
	checks := []check{
		{"writes its declared types", (*trial).checkTypes, false},
		{"gives the same result twice", (*trial).checkTwice, true},
		{"gives the same result in any chunk and order", (*trial).checkOrders, true},
		{"gives the same result in a fresh instance", func(t *trial, ctx context.Context) error { return t.checkFresh(ctx, fresh) }, true},
	}
	if step.Deterministic {
		checks = append(checks, check{"is deterministic", (*trial).checkSeeds, false})
	}
	if step.Pointwise {
		checks = append(checks, check{"is pointwise", (*trial).checkPointwise, false})
	}
	if step.Crops {
		checks = append(checks, check{"only crops", (*trial).checkCrops, false})
	}
	if step.Warp {
		checks = append(checks, check{"gives a valid warp at other sizes and seeds", (*trial).checkWarps, false})
	}
	return checks
}

// onAll returns the first failure, or errNoImage if the check applied to no trial.
func (c check) onAll(ctx context.Context, trials []*trial) error {
	result := errNoImage
	for _, t := range trials {
		if err := c.run(t, ctx); err == nil {
			result = nil
		} else if !errors.Is(err, errNoImage) {
			return err
		}
	}
	return result
}
