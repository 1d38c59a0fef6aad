package collate

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// CheckSize refuses a batch that the machine could not hold.
func CheckSize(budget *memory.Budget, rows int64, bytes float64) error {
	if err := budget.Possible(bytes); err != nil {
		return op.Fatal(fmt.Errorf("a batch of %d samples needs %w; lower the batch size, or make the samples smaller", rows, err))
	}
	return nil
}

// CheckGrowth refuses a batch whose samples differ in size, given the bytes of those that it has so far.
// It judges by their mean once they take much, so that they need not fill the machine first.
func CheckGrowth(budget *memory.Budget, rows, filled, bytes int64) error {
	const leastRows, leastShare, margin = 8, 32, 2
	expected := float64(bytes) / float64(filled) * float64(rows)
	if filled >= leastRows && bytes > budget.Capacity/leastShare && expected > margin*float64(budget.Capacity) {
		return CheckSize(budget, rows, expected)
	}
	return CheckSize(budget, rows, float64(bytes))
}

// Refused reports whether the batch was given up, as one that proves too large is. Its other rows are then not worth computing.
func (b *Builder) Refused() bool { return b.refusal.Load() != nil }

// Refuse gives the batch up, unless err is nil.
func (b *Builder) Refuse(err error) {
	if err != nil {
		b.refusal.CompareAndSwap(nil, &Error{Err: err})
	}
}

// mayAllocate reports whether the batch can have a field with that many bytes in each row. If not, it is refused.
func (b *Builder) mayAllocate(rows, rowBytes int) bool {
	b.Refuse(CheckSize(b.buffers.Budget, int64(rows), float64(b.buffers.Size())+float64(rows)*float64(rowBytes)))
	return !b.Refused()
}
