package fleet

import "context"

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
