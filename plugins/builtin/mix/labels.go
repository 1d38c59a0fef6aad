package mix

import (
	"context"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
)

// joinClasses makes a label mean one class in all the parts. It returns the classes' names, which are the
// given ones if there are any, and a Labeller for each part.
func joinClasses(parts []op.Dataset, given []string) ([]string, []classes.Labeller, error) {
	names, labellers := given, make([]classes.Labeller, len(parts))
	if given == nil {
		lists := make([][]string, len(parts))
		for i, part := range parts {
			lists[i] = part.Info().Classes
		}
		joined, renumberings := classes.Join(lists...)
		unnamed := withBareNumbers(parts)
		if moved := slices.IndexFunc(renumberings, classes.Renumbering.Moves); moved >= 0 && unnamed >= 0 {
			return nil, nil, fmt.Errorf("the sources number their classes differently, and the labels of source %d have no names to join them by; "+
				"set `classes` to the names of all classes, in the order of that source's numbers", unnamed)
		}
		// Nothing says that the names hold for the bare numbers too.
		if len(joined) == 0 || unnamed >= 0 {
			return nil, labellers, nil
		}
		names = joined
	}
	for i, part := range parts {
		var err error
		if labellers[i], err = classes.NewLabeller(part.Info(), names); err != nil {
			return nil, nil, fmt.Errorf("source %d: %w", i, err)
		}
	}
	return names, labellers, nil
}

// withBareNumbers finds a part that may have numbers with no names where another part has its labels, or returns -1.
func withBareNumbers(parts []op.Dataset) int {
	return slices.IndexFunc(parts, func(part op.Dataset) bool {
		info := part.Info()
		return len(info.Classes) == 0 && slices.ContainsFunc(parts, func(named op.Dataset) bool {
			field := classes.Field(named.Info())
			t, mayExist := info.Schema.Lookup(field)
			isName := t.Kind == record.String && field == classes.Field(info)
			return len(named.Info().Classes) > 0 && mayExist && !isName
		})
	})
}

// checkSiblings holds the mixture's numbers against the folders that the program has opened outside it.
func (m *mixture) checkSiblings(ctx context.Context, notes *op.Notes, chosen bool) error {
	var folders []classes.Folder
	for _, part := range m.parts {
		if from, ok := part.(classes.FromFolder); ok {
			if f, ok := from.ClassFolder(); ok {
				f.Chosen = f.Chosen || chosen
				folders = append(folders, f)
			}
		}
	}
	if len(m.info.Classes) == 0 {
		return nil
	}
	return classes.CheckSiblings(ctx, notes, m.info.Classes, folders...)
}
