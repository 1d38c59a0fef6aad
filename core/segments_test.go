package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// store is the numbers in segments of the given sizes, which counts its loads.
type store struct {
	sizes []int64
	// shards, if set, streams that many consecutive groups of segments.
	shards int
	// parts has the number of segments, or of shards, in each part of a mixture.
	parts   []int
	weights []float64
	extent  op.Extent // its flags hold for all
	// label, if set, gives each sample that field.
	label func(id int64) record.Value
	// fault runs ahead of each load. Its error is the load's.
	fault func(segment int) error

	mu      sync.Mutex
	loads   map[int]int
	readers atomic.Int64 // open ones
}

func evenStore(segments int, size int64) *store {
	return &store{sizes: slices.Repeat([]int64{size}, segments)}
}

func (s *store) first(segment int) (index int64) {
	for _, size := range s.sizes[:segment] {
		index += size
	}
	return index
}

func (s *store) len() int64 { return s.first(len(s.sizes)) }

// start is the first segment of a shard, or that segment itself if there are no shards.
func (s *store) start(shard int) int {
	if s.shards == 0 {
		return shard
	}
	return shard * len(s.sizes) / s.shards
}

func (s *store) loaded() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.loads {
		total += n
	}
	return total
}

type storeDataset struct {
	numbers
	*store
}

func (d storeDataset) Info() op.DatasetInfo {
	info := d.numbers.Info()
	if info.Shards = d.shards; d.shards > 0 {
		info.Metadata = nil
	}
	for n := 0; n < len(d.sizes) && d.shards == 0; n++ {
		e := d.extent
		e.First, e.Len = d.first(n), d.sizes[n]
		info.Segments = append(info.Segments, e)
	}
	info.Alternatives = []op.Alternative{{Fingerprint: info.Fingerprint}}
	info.Fingerprint += " in segments"
	from := 0
	for i, n := range d.parts {
		part := op.Part{Len: d.first(d.start(from+n)) - d.first(d.start(from)), Weight: d.weights[i]}
		if d.shards > 0 {
			part.Shards = n
		}
		info.Parts, from = append(info.Parts, part), from+n
	}
	return info
}

type storeReader struct{ *store }

func (r storeReader) Close() error {
	r.readers.Add(-1)
	return nil
}

func (d storeDataset) Load(_ context.Context, r op.LoadRequest) (op.Segment, *op.Cursor, error) {
	if r.Reader != nil {
		defer r.Reader.Close()
	}
	n := d.start(r.Shard) + int(r.Offset)
	if d.shards == 0 {
		for n = 0; d.first(n) < r.Offset; n++ {
		}
	} else if r.Offset > 0 && string(r.State) != strconv.Itoa(n) {
		return nil, nil, fmt.Errorf("segment %d got the state %q", n, r.State)
	}
	if err := r.Reserve(1000); err != nil {
		return nil, nil, err
	}
	if d.fault != nil {
		if err := d.fault(n); err != nil {
			return nil, nil, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.loads == nil {
		d.loads = map[int]int{}
	}
	d.loads[n]++
	segment := &numberSegment{numbers: d.numbers, want: r.Want}
	for i := range d.sizes[n] {
		segment.ids = append(segment.ids, d.first(n)+i)
	}
	if d.shards == 0 || n+1 == d.start(r.Shard+1) {
		return segment, nil, nil
	}
	d.readers.Add(1)
	return segment, &op.Cursor{Shard: r.Shard, Offset: r.Offset + 1, State: []byte(strconv.Itoa(n + 1)), Reader: storeReader{d.store}}, nil
}

func (s *store) in(w *world) *world {
	w.label = s.label
	w.alter = func(p *op.Provider) {
		p.Sources[0].Open = func(context.Context, op.Params, op.Env) (op.Dataset, error) {
			return storeDataset{numbers{w, int(s.len()), 4}, s}, nil
		}
	}
	return w
}

func (s *store) open(t tester, steps string, o core.Options, more ...string) *core.Loader {
	t.Helper()
	o.LocalRanks = 1 // It spares hundreds of loaders a search for their neighbours.
	return s.in(new(world)).open(t, document(int(s.len()), steps, more...), o)
}

// ranks runs an epoch on each rank in turn, and returns the ids by rank and step.
func (s *store) ranks(t tester, world int, at int64, steps string, o core.Options, more ...string) (ids [][][]int64) {
	for rank := range world {
		o.Rank, o.WorldSize = rank, world
		l := s.open(t, steps, o, more...)
		l.SeekEpoch(at)
		var own [][]int64
		for _, b := range epoch(t, l) {
			own = append(own, realIDs(b))
		}
		check(t, l.Close())
		ids = append(ids, own)
	}
	return ids
}

func flatten(ids [][][]int64) []int64 {
	return slices.Sorted(slices.Values(slices.Concat(slices.Concat(ids...)...)))
}

func TestRanksLoadOnlyTheirOwnSegments(t *testing.T) {
	const batch = "{batch: 5}"
	for _, c := range []struct {
		name, steps string
		o           core.Options
		mixed       bool
	}{
		{name: "padded", steps: "shuffle, " + batch},
		{name: "uneven", steps: "shuffle, " + batch, o: core.Options{Uneven: true}},
		{name: "least padding", steps: "shuffle, " + batch, o: core.Options{LeastPadding: true}},
		{name: "dropped end", steps: "shuffle, {batch: {size: 5, drop_last: true}}"},
		{name: "filtered", steps: "keep_id, shuffle, " + batch},
		{name: "taken", steps: "{take: 5001}, shuffle, " + batch},
		{name: "lanes", steps: "shuffle, coin, " + batch, o: core.Options{Uneven: true}},
		{name: "mixed", steps: "shuffle, " + batch, mixed: true},
	} {
		for _, world := range []int{8, 64} {
			s := &store{}
			for n := range int64(256) {
				s.sizes = append(s.sizes, 17+n%9)
			}
			// A cut between two runs costs one more load, in each part.
			most := len(s.sizes) + world - 1
			if c.mixed {
				s.parts, s.weights = []int{100, 156}, []float64{float64(s.first(100)), float64(s.len() - s.first(100))}
				most += world - 1
			}
			c.o.Optimize = "prefetch"
			ids := flatten(s.ranks(t, world, 1, c.steps, c.o))
			if len(slices.Compact(slices.Clone(ids))) != len(ids) || c.steps == "shuffle, "+batch && len(ids) != int(s.len()) {
				t.Errorf("%s, %d ranks: a sample came twice, or only %d came", c.name, world, len(ids))
			}
			if s.loaded() > most {
				t.Errorf("%s, %d ranks: %d loads of %d segments", c.name, world, s.loaded(), len(s.sizes))
			}
		}
	}
}

func TestRunsFollowTheRanksAcrossPassesAndRepeats(t *testing.T) {
	for steps, o := range map[string]core.Options{
		"shuffle, {repeat: 2}, {batch: 4}": {Epochs: 1},
		"shuffle, {batch: 4}":              {Epochs: 1, StepsPerEpoch: 2 * 101 * 9 / 16},
	} {
		s := evenStore(101, 9)
		s.ranks(t, 4, 0, steps, o, "tuning: {cache: {memory: 0}}")
		if s.loaded() > 2*(101+3) {
			t.Errorf("%s: %d loads in two passes", steps, s.loaded())
		}
	}
}

// Each segment stands for one class, as in shards that are sorted.
func TestDealingMixesAtLeastAsManySegmentsAsOneRun(t *testing.T) {
	const size, global = 64, 64
	classes := func(ids []int64) map[int64]bool {
		seen := map[int64]bool{}
		for _, id := range ids {
			seen[id/size] = true
		}
		return seen
	}
	mixing := func(ids [][][]int64) (least, total int) {
		least = global
		for step := range ids[0] {
			var batch []int64
			for _, rank := range ids {
				batch = append(batch, rank[step]...)
			}
			least, total = min(least, len(classes(batch))), total+len(classes(batch))
		}
		return least, total
	}
	for _, segments := range []int{6, 18, 64} {
		s := evenStore(segments, size)
		leastAlone, totalAlone := mixing(s.ranks(t, 1, 0, fmt.Sprintf("shuffle, {batch: %d}", global), core.Options{}))
		for _, world := range []int{2, 8} {
			steps := fmt.Sprintf("shuffle, {batch: %d}", global/world)
			ids := s.ranks(t, world, 0, steps, core.Options{})
			if least, total := mixing(ids); least < leastAlone || total < totalAlone {
				t.Errorf("%d segments, %d ranks: batches mix %d at least and %d in all, against %d and %d", segments, world, least, total, leastAlone, totalAlone)
			}
			later := s.ranks(t, world, 1, steps, core.Options{})
			for rank := 0; rank < world && segments > 6; rank++ {
				if maps.Equal(classes(slices.Concat(ids[rank]...)), classes(slices.Concat(later[rank]...))) {
					t.Errorf("%d segments: rank %d of %d got the same ones again", segments, rank, world)
				}
			}
		}
	}
}

func TestTheOrderDoesNotDependOnHowSegmentsAreRead(t *testing.T) {
	const steps = "shuffle, {batch: 4}"
	o := core.Options{Rank: 1, WorldSize: 2}
	loaded, direct, scattered := evenStore(30, 7), evenStore(30, 7), evenStore(30, 7)
	direct.extent.Direct, scattered.extent.Scatter = true, true
	if digest(epoch(t, loaded.open(t, steps, o))...) != digest(epoch(t, direct.open(t, steps, o))...) || direct.loaded() > 0 {
		t.Error("reading by index changed the order, or loaded segments")
	}
	if digest(epoch(t, scattered.open(t, steps, o))...) != digest(epoch(t, open(t, document(210, steps), o))...) || scattered.loaded() > 30 {
		t.Error("scattered segments changed the order, or were loaded twice")
	}
}

func TestACheckpointOfAnAlternativeResumesInItsOrder(t *testing.T) {
	const steps = "shuffle, {batch: 4}"
	o, s := core.Options{Rank: 1, WorldSize: 2}, evenStore(30, 7)
	plain, l, again := open(t, document(210, steps), o), s.open(t, steps, o), s.open(t, steps, o)
	next(t, plain)
	check(t, l.Restore(checkpoint(t, plain), true))
	check(t, again.Restore(checkpoint(t, l), true))
	if want := digest(epoch(t, plain)...); digest(epoch(t, l)...) != want || digest(epoch(t, again)...) != want {
		t.Error("the order changed")
	}
}

func TestNoSegmentIsLoadedForCachedSamples(t *testing.T) {
	s, tuning := evenStore(40, 10), fmt.Sprintf("tuning: {cache: {memory: 0, dir: %q}}", t.TempDir())
	run := func(steps string) int {
		before, l := s.loaded(), s.open(t, steps+", shuffle, costly, {batch: 8}", core.Options{Epochs: 1}, tuning)
		epoch(t, l)
		check(t, l.Close())
		return s.loaded() - before
	}
	if half, rest, none := run("{take: 200}"), run("{take: 400}"), run("{take: 400}"); half != 20 || rest != 20 || none != 0 {
		t.Errorf("%d loads for the first half, %d more for all, and %d once all was cached", half, rest, none)
	}
}

func TestABadSegmentFailsItsSamplesByName(t *testing.T) {
	s := evenStore(20, 5)
	failWith := func(err error) {
		s.fault = func(segment int) error { return map[int]error{3: err}[segment] }
	}
	const skip = "on_error: {skip: {max_fraction: 1}}"
	failWith(errBad)
	wantError(t, failure(s.open(t, "{batch: 4}", core.Options{Optimize: "none"})), "step source failed on s15", "bad sample")
	l := s.open(t, "shuffle, {batch: 4}", core.Options{Epochs: 1}, skip)
	if ids := realIDs(epoch(t, l)...); len(ids) != 95 || l.Stats().Skipped != 5 {
		t.Errorf("%d samples came, and %d were counted as skipped", len(ids), l.Stats().Skipped)
	}
	check(t, l.Close())

	s = evenStore(20, 5)
	s.shards = 4
	failWith(errBad)
	wantError(t, failure(s.open(t, "shuffle, {batch: 4}", core.Options{}, skip)), "bad sample")
}

func TestALastingFaultOfStorageEndsTheRunUntilItPasses(t *testing.T) {
	var down atomic.Bool
	s := evenStore(3, 5)
	s.fault = func(int) error { return map[bool]error{true: op.Transient(errors.New("timeout"))}[down.Load()] }
	down.Store(true)
	l := s.open(t, "{batch: 15}", core.Options{Workers: 1, Optimize: "none"}, "on_error: {skip: {max_fraction: 1}}")
	wantError(t, failure(l), "timeout", "failed again when retried")
	down.Store(false)
	if ids := realIDs(epoch(t, l)...); !slices.Equal(ids, count(15)) {
		t.Errorf("got %v", ids)
	}
}

func TestStreamedPartsMixByWeight(t *testing.T) {
	// The second part has fewer shards than there are lanes.
	s := evenStore(36, 10)
	s.shards, s.parts, s.weights = 9, []int{8, 1}, []float64{0, 0}
	const steps, small = "shuffle, {batch: 4}", 320
	if ids := flatten(s.ranks(t, 4, 0, steps, core.Options{Uneven: true})); !slices.Equal(ids, count(360)) {
		t.Errorf("with no weights, a pass gave %v", ids)
	}
	s.weights = []float64{1, 3}
	inSmall := func(ids []int64) float64 {
		at, _ := slices.BinarySearch(ids, small)
		return float64(len(ids)-at) / float64(len(ids))
	}
	exact := flatten(s.ranks(t, 4, 0, steps, core.Options{Uneven: true}))
	if share := inSmall(exact); share < 0.74 || share > 0.76 || !slices.Equal(slices.Compact(exact), count(360)) {
		t.Errorf("in a pass, the small part has a share of %.2f, or a sample is missing", share)
	}
	if share := inSmall(flatten(s.ranks(t, 4, 0, steps, core.Options{StepsPerEpoch: 100}))); share < 0.74 || share > 0.76 {
		t.Errorf("in an endless stream, the small part has a share of %.2f", share)
	}
	// Lanes that share a shard must not repeat each other.
	early := flatten(s.ranks(t, 4, 0, steps, core.Options{StepsPerEpoch: 2}))
	if len(slices.Compact(early)) != 32 {
		t.Errorf("the first steps repeat samples: %v", early)
	}
}

func drawStore(t *rapid.T) *store {
	s := &store{sizes: rapid.SliceOfN(rapid.Int64Range(1, 12), 8, 40).Draw(t, "sizes")}
	units := len(s.sizes)
	switch rapid.SampledFrom([]string{"indexed", "indexed", "scattered", "streamed", "streamed"}).Draw(t, "kind") {
	case "scattered":
		s.extent.Scatter = true
	case "streamed":
		s.shards = rapid.IntRange(4, units).Draw(t, "shards")
		units = s.shards
	}
	if rapid.Bool().Draw(t, "mixed") {
		first := rapid.IntRange(1, units-1).Draw(t, "first part")
		s.parts, s.weights = []int{first, units - first}, []float64{1, rapid.SampledFrom([]float64{0.2, 1, 3}).Draw(t, "weight")}
	}
	return s
}

// allRanks is the loaders of one job.
type allRanks []*core.Loader

// step joins the real rows of the next global batch, or says that the epoch has ended.
func (j allRanks) step(t tester) string {
	var rows []string
	for _, l := range j {
		b, err := l.Next(context.Background())
		if err == io.EOF {
			rows = []string{"end"}
			continue
		}
		check(t, err)
		for i, id := range ints(b, "id") {
			if b.Get("valid").Data[i] == 1 {
				rows = append(rows, fmt.Sprint(id, ints(b, "x")[4*i:4*i+4]))
			}
		}
		b.Release()
	}
	return strings.Join(rows, " ")
}

// Loads that fail for a while, tight budgets, and resuming at other world sizes must leave the global batches as they are.
func TestFaultsAndOtherWorldSizesChangeNoGlobalBatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const global = 8
		s := drawStore(t)
		steps := []string{"shuffle"}[:min(rapid.IntRange(0, 5).Draw(t, "shuffled"), 1)]
		if s.shards == 0 && s.parts == nil {
			s.label = func(id int64) record.Value { return record.NewScalar(id % 7 / 5) }
			steps = append(steps, rapid.SliceOfN(rapid.SampledFrom([]string{"balance", "{weighted: id}"}), 0, 1).Draw(t, "draws")...)
		}
		if s.shards == 0 {
			steps = append(steps, rapid.SliceOfN(rapid.SampledFrom([]string{"{take: 50}", "{repeat: 2}", "shuffle"}), 0, 2).Draw(t, "order")...)
		}
		changes := rapid.SampledFrom([]string{"add", "add", "noise, coin", "copies", "noise, pairs, coin, add"}).Draw(t, "steps")
		if changes == "copies" { // Unshuffled, a lane may get only samples of which it makes none.
			steps = append(steps, "shuffle")
		}
		o := core.Options{StepsPerEpoch: rapid.SampledFrom([]int64{0, 0, 7, 30}).Draw(t, "steps per epoch")}
		more := rapid.SampledFrom([]string{"", "on_error: {skip: {max_fraction: 1}}"}).Draw(t, "on_error")
		if changes != "add" || s.shards > 0 {
			o.StepsPerEpoch, more = max(o.StepsPerEpoch, 11), more+"\nlanes: 4"
		}
		var faults atomic.Int64
		var failed sync.Map
		unlucky := rapid.IntRange(0, 3*len(s.sizes)).Draw(t, "unlucky segment")
		s.fault = func(segment int) error {
			if _, again := failed.LoadOrStore(segment, true); segment != unlucky || again || faults.Add(-1) < 0 {
				return nil
			}
			return op.Transient(errors.New("connection reset"))
		}
		start := func(world int, o core.Options) (j allRanks) {
			text := strings.Join(slices.Concat(steps, []string{changes, "noise", fmt.Sprintf("{batch: {size: %d, pad: true}}", global/world)}), ", ")
			for o.WorldSize = world; o.Rank < world; o.Rank++ {
				j = append(j, s.open(t, text, o, more))
			}
			return j
		}
		stop := func(j allRanks) {
			for _, l := range j {
				check(t, l.Close())
				if stats := l.Stats(); stats.MemoryBytes != stats.Cache.MemoryBytes {
					t.Fatalf("%d bytes are still charged", stats.MemoryBytes-stats.Cache.MemoryBytes)
				}
			}
		}
		worlds := rapid.SampledFrom([]int{1, 2, 4})
		first := worlds.Draw(t, "first world")
		o.Workers, o.Optimize = 1, "none"
		plain := start(first, o)
		var want []string
		for ends := 0; ends < 2; {
			if want = append(want, plain.step(t)); want[len(want)-1] == "end" {
				ends++
			}
		}
		stop(plain)

		restart := func(world int) allRanks {
			o.Workers, o.Memory = rapid.SampledFrom([]int{1, 5}).Draw(t, "workers"), rapid.SampledFrom([]int64{0, 0, 3000}).Draw(t, "memory")
			o.Optimize = rapid.SampledFrom([]string{"", "", "fuse"}).Draw(t, "optimize")
			failed.Clear()
			return start(world, o)
		}
		faults.Store(2)
		j := restart(first)
		for i := range want {
			if rapid.IntRange(0, 15).Draw(t, "stop") == 7 {
				var states [][]byte
				for _, l := range j {
					states = append(states, checkpoint(t, l))
				}
				merged, err := core.MergeCheckpoints(states...)
				check(t, err)
				stop(j)
				j = restart(worlds.Draw(t, "world"))
				for _, l := range j {
					check(t, l.Restore(merged, true))
				}
			}
			if got := j.step(t); got != want[i] {
				t.Fatalf("step %d is\n%s\nand was\n%s", i, got, want[i])
			}
		}
		stop(j)
		if open := s.readers.Load(); open != 0 {
			t.Fatalf("%d readers are still open", open)
		}
	})
}
