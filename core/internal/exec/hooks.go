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
	case c <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release returns a grant.
func (c Cores) Release() { <-c }

// Peer is the way to one remote worker. It must be comparable.
type Peer interface {
	// Name is how logs and explain refer to the worker.
	Name() string
	// Call takes a request to the worker's Host, and returns the answer in one buffer from alloc. Many calls
	// run at once. Each must return soon after its context ends, and then use neither request nor alloc.
	Call(ctx context.Context, request []byte, alloc func(n int) []byte) (reply []byte, err error)
}

// Peers is a changing set of remote workers.
type Peers interface {
	// Watch returns those that can be called now, and a channel that is closed when that changes.
	Watch() (now []Peer, changed <-chan struct{})
}
