package plan

import (
	"context"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

func TestAPluginSeesOnlyWhatItsSDKCanRead(t *testing.T) {
	points := record.NewTensor([]float32{1, 2}, 1, 2)
	points.Role = record.Keypoints
	rows := record.Value{Kind: record.List, Role: record.Keypoints, Items: []record.Value{points}}
	box := record.NewTensor([]float32{1, 2, 3, 4}, 4)
	box.Marks = targets.LeftBehind
	sample := record.Sample{Fields: []record.Field{{Name: "points", Value: points}, {Name: "rows", Value: rows}, {Name: "bbox", Value: box}}}

	for knows, want := range map[bool]record.Role{false: record.NoRole, true: record.Keypoints} {
		kernel := op.KernelFunc(func(_ context.Context, c *op.Chunk) error {
			it := &c.Items[0]
			if it.Get("points").Role != want || it.Get("rows").Items[0].Role != want || it.Get("bbox").Marks != 0 {
				t.Errorf("knowing keypoints: %v, it saw %+v", knows, it.Fields)
			}
			it.Children = []record.Sample{it.Clone()}
			return nil
		})
		node := &Node{
			Operator: op.Operator{Spec: op.Spec{Kind: op.FlatMap, Keypoints: knows}},
			Step:     &op.Step{Place: op.Wasm, Kernel: kernel},
		}
		c := &op.Chunk{Items: []op.Item{{Sample: sample.Share()}}}
		if err := new(Plan).Units([]*Node{node})[0].Kernel.Run(t.Context(), c); err != nil {
			t.Fatal(err)
		}
		for _, f := range sample.Fields {
			if got := c.Items[0].Children[0].Get(f.Name); !got.Equal(f.Value) || got.Marks != f.Value.Marks {
				t.Errorf("knowing keypoints: %v, %s came back as %+v", knows, f.Name, *got)
			}
		}
	}
}
