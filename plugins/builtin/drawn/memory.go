package drawn

import (
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	alignment = 64
	// keptBytes bounds what one call leaves for the next.
	keptBytes = 16 << 20
)

// memory is the op.Memory of one call of Apply.
type memory struct {
	kept []byte
	used int // may pass the end of kept, which then grows for the next call

	place  Place
	placed bool
	err    error
}

var memories = sync.Pool{New: func() any { return new(memory) }}

func (m *memory) Alloc(n int) []byte {
	start := m.used
	m.used += (n + alignment - 1) &^ (alignment - 1)
	if m.used > len(m.kept) {
		return record.NewAligned(n)
	}
	return m.kept[start:][:n:n]
}

func (m *memory) Slot(_ *op.Item, _ string, dtype record.DType, shape record.Shape) []byte {
	slot, err := m.place(dtype, shape)
	if size := shape.Len() * dtype.Size(); err == nil && len(slot) != size {
		err = fmt.Errorf("the result takes %d bytes, but was given %d", size, len(slot))
	}
	m.placed, m.err = true, err
	if err != nil {
		return nil
	}
	return slot
}

func (m *memory) release() {
	kept := m.kept
	if m.used > len(kept) && len(kept) < keptBytes {
		kept = record.NewAligned(min(2*m.used, keptBytes))
	}
	*m = memory{kept: kept}
	memories.Put(m)
}
