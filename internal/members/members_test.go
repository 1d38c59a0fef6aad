package members_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

func anyValue(t *rapid.T, depth int) record.Value {
	switch kind := rapid.IntRange(0, 2+3*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		return record.Value{}
	case 1:
		return record.NewScalar(rapid.Int64().Draw(t, "number"))
	case 2:
		return record.NewString("text")
	case 3:
		items := make([]record.Value, rapid.IntRange(0, 3).Draw(t, "items"))
		for i := range items {
			items[i] = anyValue(t, depth-1)
		}
		return record.NewList(items)
	}
	var fields []record.Field
	for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "names") {
		fields = append(fields, record.Field{Name: name, Value: anyValue(t, depth-1)})
	}
	return record.NewStruct(fields...)
}

func TestEditsReachOnlyTheirPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := record.NewStruct(record.Field{Name: "a", Value: anyValue(t, 4)}, record.Field{Name: "b", Value: anyValue(t, 4)})
		before := value.Clone()
		s := record.Sample{Fields: []record.Field{{Name: "f", Value: value}}}
		read := func(path string) (record.Value, bool) {
			return members.Read(&s.Fields[0], path, record.Member{}, record.NewAligned)
		}
		path := rapid.SampledFrom(value.Leaves("f")).Draw(t, "path")
		leaf, found := read(path)
		if !found {
			t.Fatalf("the leaf %s is not found", path)
		}
		editor := members.Editor{Sample: &s}
		if !editor.Store(record.Field{Name: path, Value: leaf}) {
			t.Fatalf("%s does not fit where it came from", path)
		}
		if again, _ := read(path); !again.Equal(leaf) {
			t.Fatalf("%s has changed", path)
		}
		editor.Remove(path)
		if _, found := read(path); found {
			t.Fatalf("%s is still there", path)
		}
		for _, name := range []string{"a", "b"} {
			if !record.Within(path, "f."+name) && !s.Fields[0].Value.Member(name).Equal(*before.Member(name)) {
				t.Fatalf("editing %s has changed f.%s", path, name)
			}
		}
		if !value.Equal(before) {
			t.Fatal("a copy of the sample has changed too")
		}
	})
}
