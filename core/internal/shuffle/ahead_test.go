package shuffle

import (
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

type hints struct{ now, next []int64 }

func (h *hints) Anticipate(now, next []int64) {
	if h.next != nil && !slices.Equal(now, h.next) {
		panic("a window is not the one that was anticipated")
	}
	h.now, h.next = now, next
}

func TestWindowsAreAnticipated(t *testing.T) {
	seen := &hints{}
	order := Order{Info: op.DatasetInfo{Len: 200}, Steps: []Step{{Key: 7}}, Ahead: seen}
	for first := int64(0); first < 200; first += 10 {
		order.Info.Blocks = append(order.Info.Blocks, first)
	}
	for pass := range int64(3) {
		at := order.Pass(pass)
		for position := range order.Len() {
			if block := at(position).Index / 10 * 10; !slices.Contains(seen.now, block) {
				t.Fatalf("position %d is in block %d, not among %v", position, block, seen.now)
			}
		}
	}
}
