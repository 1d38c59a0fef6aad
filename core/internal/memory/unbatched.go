package memory

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Unbatched is an op.Memory with no batch behind it.
type Unbatched struct{ *Arena }

// Slot implements op.Memory.
func (Unbatched) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }
