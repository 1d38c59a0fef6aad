package engine_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
)

const (
	streamed = "webdataset: {path: '*.tar', stream: true}"
	indexed  = "webdataset: {path: '*.tar'}"
)

// newShards writes shards of these sizes: plain, gzip and zstd in turn. Sample i of shard s has the id
// 1000s + i, and a text of i%5 + 1 letters.
func newShards(t *testing.T, sizes ...int) (f tables, ids []int64) {
	f = tables{t, t.TempDir()}
	for s, size := range sizes {
		var out bytes.Buffer
		var packer io.WriteCloser = gzip.NewWriter(io.Discard)
		w := tar.NewWriter(&out)
		switch s % 3 {
		case 1:
			packer = gzip.NewWriter(&out)
			w = tar.NewWriter(packer)
		case 2:
			packer, _ = zstd.NewWriter(&out)
			w = tar.NewWriter(packer)
		}
		for i := range size {
			id := fmt.Sprint(1000*s + i)
			ids = append(ids, int64(1000*s+i))
			for _, m := range [][2]string{{id + ".id", id}, {id + ".txt", strings.Repeat("x", i%5+1)}} {
				f.must(w.WriteHeader(&tar.Header{Name: m[0], Size: int64(len(m[1]))}))
				_, err := io.WriteString(w, m[1])
				f.must(err)
			}
		}
		f.must(errors.Join(w.Close(), packer.Close()))
		f.write(fmt.Sprintf("%02d.tar", s), out.String())
	}
	return f, ids
}

func (f tables) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func quiet(o engine.Options) engine.Options {
	o.Log = slog.New(slog.DiscardHandler)
	return o
}

// step is the next batch's ids, or "end".
func (f tables) step(l *engine.Loader) string {
	b, err := l.Next(f.Context())
	if errors.Is(err, io.EOF) {
		return "end"
	}
	f.must(err)
	defer b.Release()
	return strings.Trim(show(*b.Get("id")), "[]")
}

func TestStreamedShardsGiveEachSampleOnce(t *testing.T) {
	f, ids := newShards(t, 600, 300, 257, 0, 256, 1, 5, 5, 5, 5, 5)
	if got := f.column(f.open(streamed, "{batch: 7}", engine.Options{}), "id"); !slices.Equal(got, ids) {
		t.Errorf("with no shuffle: %v", got)
	}
	for _, world := range []int{1, 3, 12} {
		var epochs [2][]int64
		for rank := range world {
			l := f.open(streamed, "shuffle, {batch: 7}", quiet(engine.Options{Rank: rank, WorldSize: world, Uneven: true}))
			for e := range epochs {
				epochs[e] = append(epochs[e], f.column(l, "id")...)
			}
		}
		if !slices.Equal(sorted(epochs[0]), ids) || !slices.Equal(sorted(epochs[1]), ids) || slices.Equal(epochs[0], epochs[1]) {
			t.Errorf("%d ranks read %d and %d of %d samples, or twice in one order", world, len(epochs[0]), len(epochs[1]), len(ids))
		}
	}
	endless := f.column(f.open(streamed, "shuffle, repeat, {batch: 2}", engine.Options{StepsPerEpoch: int64(len(ids))}), "id")
	if !slices.Equal(sorted(endless[:len(ids)]), ids) || !slices.Equal(sorted(endless[len(ids):]), ids) {
		t.Error("the passes of an endless stream overlap")
	}
	if got := f.column(f.open(streamed, "{take: 9}, {batch: 7}", engine.Options{}), "id"); !slices.Equal(got, ids[:9]) {
		t.Errorf("take gives %v", got)
	}
}

func TestStreamedRanksTakeEqualSteps(t *testing.T) {
	for world, sizes := range map[int][]int{2: {10, 10, 3}, 4: {10, 3, 3, 5}} {
		f, ids := newShards(t, sizes...)
		var all []int64
		for rank := range world {
			got := f.column(f.open(streamed, "shuffle, {batch: 4}", quiet(engine.Options{Rank: rank, WorldSize: world, StepsPerEpoch: 15})), "id")
			if all = append(all, got...); len(got) != 60 {
				t.Errorf("rank %d of %d got %d samples", rank, world, len(got))
			}
		}
		if !slices.Equal(slices.Compact(sorted(all)), ids) {
			t.Errorf("%d ranks saw only %v", world, slices.Compact(sorted(all)))
		}
	}
}

func TestStreamedShardsThatAreSortedByClassMix(t *testing.T) {
	f, _ := newShards(t, slices.Repeat([]int{40}, 24)...)
	l := f.open(streamed, "shuffle, {batch: 32}", engine.Options{WorldSize: 2, Uneven: true})
	classes := func(ids []int64) (found []int64) {
		for _, id := range ids {
			found = append(found, id/1000)
		}
		return slices.Compact(sorted(found))
	}
	first, second := f.column(l, "id"), f.column(l, "id")
	for batch := range slices.Chunk(first, 32) {
		if len(classes(batch)) < 3 {
			t.Errorf("a batch has only the classes %v", classes(batch))
		}
	}
	if slices.Equal(classes(first), classes(second)) {
		t.Errorf("the rank has the shards %v in both epochs", classes(first))
	}
}

func TestStreamedShardsResumeAtEachStep(t *testing.T) {
	f, _ := newShards(t, 520, 300, 270, 3, 3, 3, 0, 3, 3, 3)
	for _, steps := range []string{"", "shuffle,", "shuffle, {filter: {min_length: 3}, field: txt},", "shuffle, {bucket: {pool: 2}, field: txt},"} {
		for _, perEpoch := range []int64{0, 5} {
			open := func(i int) *engine.Loader {
				return f.open(streamed, steps+"{batch: 128}", engine.Options{
					StepsPerEpoch: perEpoch, Workers: 1 + i%4, Optimize: []string{"all", "none"}[i%2], Memory: int64(i%3) << 16,
				})
			}
			unbroken := open(0)
			var state []byte
			for i := range 14 {
				resumed := open(i)
				if state != nil {
					f.must(resumed.Restore(state, true))
				}
				if got, want := f.step(resumed), f.step(unbroken); got != want {
					t.Fatalf("%s %d steps an epoch, step %d:\n got %s\nwant %s", steps, perEpoch, i, got, want)
				}
				var err error
				state, err = resumed.Checkpoint()
				f.must(errors.Join(err, resumed.Close()))
			}
		}
	}
}

func TestStreamedShardsResumeAtAnotherWorldSize(t *testing.T) {
	f, _ := newShards(t, 300, 270, 280, 10, 10, 3)
	world := func(size int, state []byte) (ranks []*engine.Loader) {
		for rank := range size {
			l := f.open(streamed, fmt.Sprintf("shuffle, {batch: %d}", 400/size), engine.Options{Rank: rank, WorldSize: size, StepsPerEpoch: 100})
			if ranks = append(ranks, l); state != nil {
				f.must(l.Restore(state, true))
			}
		}
		return ranks
	}
	step := func(ranks []*engine.Loader) (global string, state []byte) {
		var states [][]byte
		for _, l := range ranks {
			global += " " + f.step(l)
			own, err := l.Checkpoint()
			f.must(err)
			states = append(states, own)
		}
		state, err := engine.MergeCheckpoints(states...)
		f.must(err)
		return global, state
	}
	unbroken := world(4, nil)
	_, state := step(unbroken)
	for _, size := range []int{1, 2, 4, 2, 1} {
		want, _ := step(unbroken)
		var got string
		if got, state = step(world(size, state)); got != want {
			t.Errorf("at %d ranks:\n got %v\nwant %v", size, got, want)
		}
	}
}

func TestStreamedShardsGiveTheirMemoryBack(t *testing.T) {
	f, _ := newShards(t, 600, 600, 600)
	for _, steps := range []string{"shuffle, {batch: 8}", "shuffle, {filter: {min_length: 3}, field: txt}, {batch: 8}"} {
		l := f.open(streamed, steps, engine.Options{})
		for epoch := range int64(5) {
			l.SeekEpoch(epoch)
			f.step(l)
		}
		if f.must(l.Close()); l.Stats().MemoryBytes != 0 {
			t.Errorf("%s: %d bytes stay charged", steps, l.Stats().MemoryBytes)
		}
	}
}

func TestAStoredStreamedCheckpointStillResumes(t *testing.T) {
	f, _ := newShards(t, 600)
	l := f.open(streamed, "shuffle, {batch: 4}", engine.Options{})
	state, err := os.ReadFile("testdata/streamed-checkpoint-v1.json")
	f.must(errors.Join(err, l.Restore(state, true)))
	if got := f.step(l); got != "467 382 269 479" {
		t.Errorf("got %s", got)
	}
}

func TestStreamedPreviewShowsWhatARunAndAnIndexGive(t *testing.T) {
	f, _ := newShards(t, 300, 300, 300)
	l := f.open(streamed, "shuffle, {batch: 3}", engine.Options{})
	traces, err := l.Preview(t.Context(), engine.PreviewOptions{Count: 3})
	f.must(err)
	if got, want := traces[0].Key+" "+traces[1].Key+" "+traces[2].Key, f.step(l); got != want {
		t.Errorf("preview shows %s, and a run gives %s", got, want)
	}
	var samples []record.Sample
	for _, source := range []string{streamed, indexed} {
		traces, err := f.open(source, "shuffle", engine.Options{}).Preview(t.Context(), engine.PreviewOptions{Key: "2299", Epoch: 2})
		f.must(err)
		samples = append(samples, traces[0].Steps[0].Samples...)
	}
	if !bytes.Equal(record.Marshal(samples[0]), record.Marshal(samples[1])) {
		t.Errorf("streamed and indexed: %v", samples)
	}
	if _, err := l.Preview(t.Context(), engine.PreviewOptions{Key: "nobody"}); err == nil {
		t.Error("an unknown key is found")
	}
	e, err := l.Explain(t.Context(), false)
	if f.must(err); e.Shards != 3 || e.Samples < 800 || e.Samples > 1000 {
		t.Errorf("explain says:\n%s", e)
	}
}

func TestStreamedShardsRefuseWhatNeedsAnIndex(t *testing.T) {
	f, _ := newShards(t, 10, 10)
	for want, c := range map[string][2]string{
		"split: here it needs an index":  {streamed, "{split: train}"},
		"repeat: here it needs an index": {streamed, "{repeat: 2}"},
		"take: here it needs an index":   {streamed, "{take: 2}, shuffle"},
		"must all be streamed":           {"mix: {sources: [{" + indexed + "}, {" + streamed + "}]}", ""},
		"set steps_per_epoch":            {streamed, "shuffle"},
	} {
		if _, err := f.try(c[0], c[1], engine.Options{WorldSize: 2}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACutStreamedShardIsAnError(t *testing.T) {
	for _, name := range []string{"00.tar", "01.tar", "02.tar"} {
		f, _ := newShards(t, 600, 600, 600)
		path := filepath.Join(f.dir, name)
		whole, err := os.ReadFile(path)
		f.must(err)
		sizes := []int{0, len(whole) / 2, len(whole) - 2}
		if name == "00.tar" {
			sizes = []int{0, 300 * 2048, 300*2048 + 513, 300*2048 + 100, len(whole) - 1024}
		}
		for _, size := range sizes {
			f.must(os.WriteFile(path, whole[:size], 0o600))
			l, err := f.try(streamed, "shuffle, {batch: 64}", engine.Options{})
			if err == nil {
				_, err = readEpoch(l)
			}
			if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%s cut to %d bytes gives %v", name, size, err)
			}
		}
	}
}
