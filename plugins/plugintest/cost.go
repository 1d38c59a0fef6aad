package plugintest

import (
	"context"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Cost is what one sample takes on one worker, with the crossing into the plugin and back.
type Cost struct {
	Operator string
	// Bytes is the size of the input that was timed: the largest that the test had.
	Bytes int
	Time  time.Duration
}

// measure takes the best of a few chunks, each sized as the executor would, to last a few milliseconds.
func (t *trial) measure(ctx context.Context) (Cost, bool) {
	const rounds, chunkTime, maxChunk, maxChunkBytes = 6, 4 * time.Millisecond, 1024, 2 << 20
	input := slices.MaxFunc(t.inputs, func(a, b record.Sample) int { return a.Size() - b.Size() })
	cost := Cost{Operator: t.operator, Bytes: input.Size(), Time: time.Hour}
	if t.spec.Kind == op.Reader {
		input, cost.Bytes = t.inputs[0], t.first[0].samples[0].Size()
	}
	for range rounds {
		n := max(1, min(int(chunkTime/cost.Time), maxChunk, maxChunkBytes/max(cost.Bytes, 1)))
		c := chunkOf(slices.Repeat([]record.Sample{input}, n))
		start := time.Now()
		if err := t.Kernel.Run(ctx, c); err != nil {
			return cost, false
		}
		cost.Time = max(1, min(cost.Time, time.Since(start)/time.Duration(n)))
	}
	return cost, true
}
