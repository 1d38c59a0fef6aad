package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/engine"
)

func TestFewerStreamedShardsThanLanesGiveEachSampleOnceOrAreRefused(t *testing.T) {
	f, ids := newShards(t, 10, 3)
	for _, c := range []struct {
		lanes, steps string
		options      engine.Options
	}{
		{"", "shuffle, {batch: 4}", engine.Options{WorldSize: 3, StepsPerEpoch: 5}},
		{"\nlanes: 4", "{batch: 4}", engine.Options{StepsPerEpoch: 5}},
		{"\nlanes: 4", "{batch: {size: 4, drop_last: true}}", engine.Options{}},
	} {
		doc, err := engine.Parse([]byte("source: {"+streamed+"}\nsteps: ["+c.steps+"]"+c.lanes), f.dir+"/p.yaml")
		f.must(err)
		_, err = engine.Open(t.Context(), doc, c.options)
		if err == nil || !strings.Contains(err.Error(), "fewer streamed shards (2)") || !strings.Contains(err.Error(), "Remove `stream`") {
			t.Errorf("%s%s: got %v", c.steps, c.lanes, err)
		}
	}
	var all []int64
	for rank := range 3 {
		all = append(all, f.column(f.open(streamed, "shuffle, {batch: 4}", engine.Options{Rank: rank, WorldSize: 3, Uneven: true}), "id")...)
	}
	if !slices.Equal(sorted(all), ids) {
		t.Errorf("one exact pass gave %v", all)
	}
}
