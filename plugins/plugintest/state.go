package plugintest

import (
	"context"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const stateAdvice = "Workers each see other samples, so results would change from run to run.\n" +
	"Write to no global, static or parameter while handling a sample"

func (t *trial) checkTwice(ctx context.Context) error {
	for i := range t.inputs {
		for range 2 {
			if err := t.rerun(ctx, t.step, []int{i}); err != nil {
				return fmt.Errorf("%w\nThe operator keeps state between samples, or has a clock or a random generator of its own.\n"+
					"%s,\nand draw only from the random stream that the SDK gives", err, stateAdvice)
			}
		}
	}
	return nil
}

func (t *trial) checkOrders(ctx context.Context) error {
	rng := op.NewRand(0, 0)
	n := len(t.inputs)
	order := make([]int, 2*n)
	for i := range order {
		order[i] = i % n
	}
	for _, size := range []int{2 * n, 1, 2, 3, 7} {
		for chunk := range slices.Chunk(order, size) {
			if err := t.rerun(ctx, t.step, chunk); err != nil {
				return fmt.Errorf("in a chunk of %d, %w\nThe operator keeps state between samples.\n%s", len(chunk), err, stateAdvice)
			}
		}
		for i := range order {
			j := rng.Below(i + 1)
			order[i], order[j] = order[j], order[i]
		}
	}
	return nil
}

// checkFresh goes backwards, which finds state that is set once, by the first sample.
func (t *trial) checkFresh(ctx context.Context, fresh *instance) error {
	other, err := fresh.bind(t.use)
	if err != nil {
		return err
	}
	for i := range slices.Backward(t.inputs) {
		if err := t.rerun(ctx, other, []int{i}); err != nil {
			return fmt.Errorf("%w\nThe operator keeps state from its first samples, or its set-up uses a clock, a random generator\n"+
				"or the order of a hash table. Make the set-up depend on parameters and assets alone", err)
		}
	}
	return nil
}

// rerun runs the inputs with these indexes as one chunk, and compares with their first outcomes.
func (t *trial) rerun(ctx context.Context, s *step, indexes []int) error {
	inputs := make([]record.Sample, len(indexes))
	for i, index := range indexes {
		inputs[i] = t.inputs[index]
	}
	for i, got := range s.run(ctx, inputs...) {
		if err := sameOutcome(got, t.first[indexes[i]]); err != nil {
			return fmt.Errorf("%s gave another result than the first time: %w", inputs[i].Key, err)
		}
	}
	return nil
}

// checkSeeds tries enough seeds to notice a branch that is taken one time in a hundred.
func (t *trial) checkSeeds(ctx context.Context) error {
	const seeds, largeSeeds, largeInput = 512, 64, 64 << 10
	for i, input := range t.inputs {
		count := seeds
		if input.Size() > largeInput {
			count = largeSeeds
		}
		reseeded := make([]record.Sample, max(1, count/len(t.inputs)))
		for j := range reseeded {
			reseeded[j] = input
			reseeded[j].Seed = op.Derive(op.Derive(input.Seed, uint64(i)), uint64(j))
		}
		for chunk := range slices.Chunk(reseeded, 16) {
			for _, got := range t.run(ctx, chunk...) {
				if err := sameOutcome(got, t.first[i]); err != nil {
					return fmt.Errorf("%s gave another result under another seed: %w\nThe operator is declared deterministic, "+
						"so the cache would replay one epoch's result in every epoch.\nDeclare it random, or draw no random numbers",
						input.Key, err)
				}
			}
		}
	}
	return nil
}
