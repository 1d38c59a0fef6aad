package plan

import (
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

type sharedCore struct {
	op.Memory
	yields int
}

func (s *sharedCore) Yield() { s.yields++ }

func TestAStepInsideCompositesCanGiveWay(t *testing.T) {
	core := &sharedCore{}
	withoutSlots{withoutSlots{core}}.Yield()
	if core.yields != 1 {
		t.Errorf("the worker yielded %d times", core.yields)
	}
}
