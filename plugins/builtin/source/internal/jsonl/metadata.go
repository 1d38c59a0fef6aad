package jsonl

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// leaveOutMetadata drops the .json files that describe the data, whatever their names. Such a file is one
// JSON document, and most of its fields are in neither the other files nor the one with the most rows.
func leaveOutMetadata(set *shards.Set) error {
	suspects, known := map[int]bool{}, map[string]bool{}
	learn := func(seen survey) {
		for name := range seen.Fields {
			known[name] = true
		}
	}
	var largest survey
	err := shards.EachMeta(set, func(file int, seen survey) error {
		isJSON := find.HasExtension(shards.UnpackedName(set.Listing().Key(file)), []string{"json"})
		if isJSON && (seen.Document || seen.Rows == 1 && seen.Fault == "") && !set.Named(file) {
			suspects[file] = true
		} else {
			learn(seen)
		}
		if seen.Rows > largest.Rows {
			largest = seen
		}
		return nil
	})
	if largest.Rows > int64(len(suspects)) { // Otherwise each file may be one sample.
		learn(largest)
	}
	if err != nil || len(suspects) == 0 || len(known) == 0 {
		return err
	}
	var names []string
	err = shards.EachMeta(set, func(file int, seen survey) error {
		if suspects[file] && isForeign(seen, known) {
			names = append(names, set.Listing().Key(file))
			set.LeaveOut(file)
		}
		return nil
	})
	if len(names) > 0 {
		const shown = 5
		set.Log().Warn(fmt.Sprintf("leaving out %d .json file(s) as metadata, since their fields are not those of the data: %q; "+
			"to read one, name it in `path`", len(names), names[:min(len(names), shown)]))
	}
	return err
}

func isForeign(seen survey, known map[string]bool) bool {
	shared := 0
	for name := range seen.Fields {
		if known[name] {
			shared++
		}
	}
	isEmpty := seen.Rows == 0 && seen.Fault == ""
	return !isEmpty && (shared == 0 || 2*shared < len(seen.Fields))
}
