package classes

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// parse reads lists such as "a b|- a", in which a dash is a gap.
func parse(text string) (lists [][]string) {
	for list := range strings.SplitSeq(strings.ReplaceAll(text, "-", Gap), "|") {
		lists = append(lists, strings.Fields(list))
	}
	return lists
}

func TestJoin(t *testing.T) {
	for _, c := range []struct {
		lists, want string
		moves       bool
	}{
		{"b a|b a", "b a", false},
		{"b a|b a c|b", "b a c", false},
		{"- a - c|- a b|", "- a b c", false},
		{"crane x crane|crane x crane", "crane x crane", false},
		{"\u00e9 z|e\u0301 z", "\u00e9 z", false},
		{"a c|a b c", "a b c", true},
		{"c d|a b c", "a b c d", true},
		{"dog cat|cat bird", "dog cat bird", true},
		{"- cat dog|- dog cat", "- cat dog", true},
		{"- cat dog|- fox - - hen", "- cat dog - hen fox", true},
	} {
		names, renumberings := Join(parse(c.lists)...)
		if moves := slices.ContainsFunc(renumberings, Renumbering.Moves); !slices.Equal(names, parse(c.want)[0]) || moves != c.moves {
			t.Errorf("%s gives %q and moves is %t; want %s and %t", c.lists, names, moves, c.want, c.moves)
		}
	}
}

func TestEveryLabelKeepsItsName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", Gap})
		lists := rapid.SliceOfN(rapid.SliceOfN(name, 0, 6), 1, 4).Draw(t, "lists")
		names, renumberings := Join(lists...)
		for i, list := range lists {
			taken := map[int64]bool{}
			for old, name := range list {
				if name == Gap {
					continue
				}
				label, err := renumberings[i].Of(int64(old))
				if err != nil || names[label] != name || taken[label] {
					t.Fatalf("label %d of list %d becomes %d in %q: %v", old, i, label, names, err)
				}
				taken[label] = true
			}
		}
	})
}

func TestApply(t *testing.T) {
	r := Onto([]string{"dog", "cat"}, []string{"cat", "dog", "hen"})
	stored := []int32{0, -1, 1, 9}
	v := record.NewList([]record.Value{record.NewTensor(stored, 4), {}}).Share()
	if err := r.Apply(&op.Chunk{}, &v); err != nil || !slices.Equal(record.Elements[int32](v.Items[0]), []int32{1, -1, 0, 9}) || stored[0] != 0 {
		t.Errorf("got %v from %v: %v", v, stored, err)
	}
	for want, v := range map[string]record.Value{`taken for "hen"`: record.NewScalar(int64(2)), "only integers": record.NewScalar(0.0)} {
		if err := r.Apply(&op.Chunk{}, &v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	narrow := record.NewScalar(int8(0))
	if err := Onto([]string{"a"}, append(make([]string, 200), "a")).Apply(&op.Chunk{}, &narrow); err == nil {
		t.Error("the number 200 fits int8")
	}
}
