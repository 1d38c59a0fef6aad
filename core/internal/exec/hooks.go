package exec

import (
	"context"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// CPU grants the right to compute. A worker holds a grant while it runs steps, and none while it waits
// for storage, so one CPU shared by several loaders divides the cores among them.
type CPU interface {
	Acquire(ctx context.Context) error
	Release()
}

// Cores is a CPU with a fixed number of grants, given in the order asked.
type Cores chan struct{}

// Acquire waits for a grant.
func (c Cores) Acquire(ctx context.Context) error {
	select {
	case c <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release returns a grant.
func (c Cores) Release() { <-c }

// Stage is a run of steps that one worker applies to a chunk, with no queue between them.
type Stage struct {
	Steps []string // their ids
	// Local runs them in this process. It replaces each item of a flat-map by its children, which
	// keep its Index and Slot.
	Local op.Kernel
}

// Runner decides where a stage runs. It must leave in the chunk what Stage.Local would.
type Runner interface {
	Run(ctx context.Context, stage Stage, c *op.Chunk) error
}
