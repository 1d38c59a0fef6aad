package published

import (
	"context"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/registry"
)

// Puller stores a plugin that its policy accepts, where this process can read it.
type Puller func(ctx context.Context, reference string) (*registry.Plugin, error)

var delegate atomic.Pointer[Puller]

// Delegate makes every later Fetch of the process go through pull. It is for a tenant's process, which has no
// network. That opens no lock file either: a client pins references from its own before it sends them.
func Delegate(pull Puller) { delegate.Store(&pull) }
