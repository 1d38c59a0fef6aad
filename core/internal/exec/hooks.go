package exec

import "context"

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
	case c <- struct{}{}: // This takes no lock on the context, which all workers have in common.
		return nil
	default:
	}
	select {
	case c <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release returns a grant.
func (c Cores) Release() { <-c }
