package exec

import (
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestOnlyAForwardingReaderLeavesAFieldUntouched(t *testing.T) {
	for _, forwards := range []bool{false, true} {
		step := &op.Step{Reads: []string{"x"}, Forwards: forwards, Out: record.Schema{}.With("x", record.Type{})}
		if got := untouched("x", []plan.Unit{{Nodes: []*plan.Node{{Step: step}}}}); got != forwards {
			t.Errorf("with Forwards %v, untouched is %v", forwards, got)
		}
	}
}
