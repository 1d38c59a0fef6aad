package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cedar-test")
	if err != nil || os.Setenv("CEDAR_CACHE_DIR", dir) != nil {
		panic(err)
	}
	code := m.Run()
	os.RemoveAll(dir)
	os.Exit(code)
}

// tables is a folder of JSON lines files.
type tables struct {
	*testing.T
	dir string
}

func newTables(t *testing.T) tables {
	f := tables{t, t.TempDir()}
	f.write("small", `{"n": 1, "s": "a", "f": 0.5, "tokens": [1, 2, 3]}`, `{"n": 2, "s": "héé", "tokens": [4, 5, 6, 7, 8, 9, 10]}`,
		`{"n": 9007199254740993, "s": " 42 ", "f": null, "t": "x", "tokens": [11]}`)
	for name, first := range map[string]int{"hundred": 0, "ten": 1000} {
		var rows []string
		for i := range map[string]int{"hundred": 100, "ten": 10}[name] {
			rows = append(rows, fmt.Sprintf(`{"n": %d, "tokens": [%s%d]}`, first+i, strings.Repeat("7,", i*37%23), first+i))
		}
		f.write(name, rows...)
	}
	return f
}

func (f tables) write(name string, rows ...string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(strings.Join(rows, "\n")), 0o666); err != nil {
		f.Fatal(err)
	}
}

func (f tables) try(source, steps string, o engine.Options) (*engine.Loader, error) {
	doc, err := engine.Parse(fmt.Appendf(nil, "source: {%s}\nsteps: [%s]", source, steps), filepath.Join(f.dir, "p.yaml"))
	if err != nil {
		return nil, err
	}
	l, err := engine.Open(context.Background(), doc, o)
	if err == nil {
		f.Cleanup(func() { l.Close() })
	}
	return l, err
}

func (f tables) open(source, steps string, o engine.Options) *engine.Loader {
	l, err := f.try(source, steps, o)
	if err != nil {
		f.Fatal(err)
	}
	return l
}

func readEpoch(l *engine.Loader) (batches []*engine.Batch, err error) {
	for {
		b, err := l.Next(context.Background())
		if errors.Is(err, io.EOF) {
			return batches, nil
		} else if err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
}

// column joins an int64 field over the next epoch.
func (f tables) column(l *engine.Loader, field string) (values []int64) {
	batches, err := readEpoch(l)
	if err != nil {
		f.Fatal(err)
	}
	for _, b := range batches {
		values = append(values, record.Elements[int64](*b.Get(field))...)
	}
	return values
}

func show(v record.Value) string {
	switch v.DType {
	case record.Int64:
		return fmt.Sprint(record.Elements[int64](v))
	case record.Float32:
		return fmt.Sprint("f", record.Elements[float32](v))
	case record.Uint8, record.Bool:
		return fmt.Sprintf("u%d", v.Data)
	}
	return string(v.Data)
}

func TestFieldAndSequenceSteps(t *testing.T) {
	f := newTables(t)
	for steps, want := range map[string]string{
		"{filter: {min: 2}, field: n}, {select: n}":                          "n=[2]; n=[9007199254740993]",
		"{filter: {equals: [1, 9007199254740992]}, field: n}, {select: n}":   "n=[1]",
		"{filter: {not_equals: a, max_length: 3}, field: s}, {select: n}":    "n=[2]",
		"{filter: {min_length: 3}, field: tokens}, {select: n}":              "n=[1]; n=[2]",
		"{filter: , field: f}, {cast: float32, field: f}, {select: f}":       "f=f[0.5]",
		"{filter: {present: false}, field: t}, {select: n}":                  "n=[1]; n=[2]",
		"{filter: {equals: 1}, field: s}":                                    "error: cannot be compared",
		"{filter: {field: n}}":                                               "error: `field` goes beside",
		"{filter: {min: 1}}":                                                 "error: name the field",
		"{rename: {x: [t, s]}}, {select: x}":                                 "x=a; x=héé; x=x",
		"{take: 1}, {rename: {n: s, s: n}}, {select: [n, s]}":                "n=a s=[1]",
		"{rename: {x: tokns}}":                                               `error: did you mean "tokens"`,
		"{filter: {min: 3}, field: n}, {cast: uint8, field: s}, {select: s}": "s=u[42]",
		"{cast: string, field: n}, {select: n}":                              "n=1; n=2; n=9007199254740993",
		"{cast: int32, field: n}":                                            "error: 9007199254740993, which does not fit",
		"{cast: int64, field: s}":                                            `error: "a" is not a number`,
		"{cast: int64, field: s}, {select: n}":                               "n=[1]; n=[2]; n=[9007199254740993]",
		"{pack: {length: 4, pad_value: -1}}, {select: tokens}":               "tokens=[1 2 3 4]; tokens=[5 6 7 8]; tokens=[9 10 11 -1]",
		"{pack: {length: 6, drop_last: true}}":                               "positions=[0 1 2 0 1 2] segment_ids=[1 1 1 2 2 2] tokens=[1 2 3 4 5 6]",
		"{pack: {length: 8, split: false}}, {select: [tokens, segment_ids]}": "segment_ids=[1 1 1 0 0 0 0 0] tokens=[1 2 3 0 0 0 0 0]; segment_ids=[1 1 1 1 1 1 1 2] tokens=[4 5 6 7 8 9 10 11]",
		"{pack: 4}, {take: 2}, {select: tokens}":                             "tokens=[1 2 3 4]; tokens=[5 6 7 8]",
		"repeat, {filter: {max: 2}, field: n}, {take: 5}, {select: n}":       "n=[1]; n=[2]; n=[1]; n=[2]; n=[1]",
		"{bucket: {boundaries: [4]}}, {select: n}, {batch: 2}":               "n=[9007199254740993 1]; n=[2]",
		"bucket":                    "error: a batch step must follow",
		"repeat":                    "error: would never end",
		"{take: 2}, {split: train}": "error: must come before take",
		"{filter: {max: 2}, field: n}, {take: 1}, {repeat: 2}, {select: [n, key]}  ": "error: must come before take",
	} {
		l, err := f.try("jsonl: small", steps, engine.Options{})
		var batches []*engine.Batch
		if err == nil {
			batches, err = readEpoch(l)
		}
		var rows []string
		for _, b := range batches {
			b.Delete("key")
			var fields []string
			for _, field := range b.Fields {
				fields = append(fields, field.Name+"="+show(field.Value))
			}
			rows = append(rows, strings.Join(fields, " "))
		}
		if message, fails := strings.CutPrefix(want, "error: "); fails && err != nil && strings.Contains(err.Error(), message) {
			continue
		}
		if got := strings.Join(rows, "; "); got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", steps, got, err, want)
		}
	}
}

func TestPackRefusesAPadValueThatItsTokensCannotHold(t *testing.T) {
	f := newTables(t)
	for _, c := range []struct {
		dtype string
		pad   int64
		fits  bool
	}{
		{"uint16", 65535, true}, {"uint16", 65536, false}, {"uint16", -100, false}, {"uint64", -1, false},
		{"int8", -128, true}, {"int8", -129, false}, {"int8", 127, true}, {"int8", 128, false},
	} {
		steps := fmt.Sprintf("{cast: %s, field: tokens}, {pack: {length: 12, pad_value: %d}}, {cast: int64, field: tokens}", c.dtype, c.pad)
		batches, err := readEpoch(f.open("jsonl: small", steps, engine.Options{}))
		if c.fits && (err != nil || record.Elements[int64](*batches[0].Get("tokens"))[11] != c.pad) ||
			!c.fits && !strings.Contains(fmt.Sprint(err), "cannot hold the pad_value") {
			t.Errorf("%+v gave %v, %v", c, batches, err)
		}
	}
}

func TestFilterComparesAtTheFieldsPrecision(t *testing.T) {
	f := newTables(t)
	f.write("tenths", `{"n": 1, "f": 0.1}`, `{"n": 3, "f": 0.3}`)
	for _, dtype := range []string{"float16", "float32", "float64"} {
		for _, condition := range []string{"equals: [0.1, 0.3]", "min: 0.1, max: 0.3"} {
			steps := fmt.Sprintf("{cast: %s, field: f}, {filter: {%s}, field: f}", dtype, condition)
			if kept := f.column(f.open("jsonl: tenths", steps, engine.Options{}), "n"); len(kept) != 2 {
				t.Errorf("%s kept only %v", steps, kept)
			}
		}
	}
}

func sorted(values []int64) []int64 { return slices.Sorted(slices.Values(values)) }

func TestTakeRepeatAndSplit(t *testing.T) {
	f := newTables(t)
	epochs := func(steps string, seed uint64) (first, second []int64) {
		l := f.open("jsonl: hundred", steps, engine.Options{Seed: &seed})
		first, second = f.column(l, "n"), f.column(l, "n")
		if n, _ := l.Len(); int(n) != len(first) {
			t.Errorf("%s: a length of %d, and %d samples", steps, n, len(first))
		}
		return first, second
	}
	if a, b := epochs("{take: 10}, shuffle", 0); slices.Equal(a, b) || sorted(a)[9] != 9 || !slices.Equal(sorted(a), sorted(b)) {
		t.Errorf("take, shuffle gave %v and %v", a, b)
	}
	if a, b := epochs("shuffle, {take: 10}", 0); len(a) != 10 || slices.Equal(sorted(a), sorted(b)) {
		t.Errorf("shuffle, take gave %v and %v", a, b)
	}
	if a, _ := epochs("{repeat: 2}, shuffle", 0); slices.Equal(a[:100], a[100:]) || !slices.Equal(sorted(a[:100]), sorted(a[100:])) {
		t.Errorf("repeat gave %v", a)
	}
	train, _ := epochs("shuffle, {split: {part: train, fraction: 0.2}}", 1)
	validation, again := epochs("{split: {part: validation, fraction: 0.2}}", 2)
	if len(validation) != 20 || validation[19] < 50 || !slices.Equal(validation, again) || len(slices.Compact(sorted(append(train, validation...)))) != 100 || len(train) != 80 {
		t.Errorf("split gave %v and %v", train, validation)
	}
}

func TestEachRepeatDrawsNewRandomNumbers(t *testing.T) {
	l := mustOpen("source: {image_folder: shapes}\nsteps: [{take: 1}, {repeat: 8}, image.decode, {image.random_crop: 6}]", engine.Options{})
	defer l.Close()
	batches, err := readEpoch(l)
	crops := map[string]bool{}
	for _, b := range batches {
		crops[string(b.Get("image").Data)] = true
	}
	if err != nil || len(batches) != 8 || len(crops) < 4 {
		t.Errorf("%d different crops in %d, %v", len(crops), len(batches), err)
	}
}

const mixed = "mix: {sources: [{jsonl: hundred}, {jsonl: {path: ten}}], weights: [1, 1], samples: 40}"

func TestAMixKeepsItsWeightsAndCyclesEachSource(t *testing.T) {
	f := newTables(t)
	l := f.open(mixed, "shuffle", engine.Options{})
	counts := map[int64]int{}
	for range 5 {
		for _, n := range f.column(l, "n") {
			counts[n]++
		}
	}
	for n, count := range counts {
		if len(counts) != 110 || (n < 1000 && count != 1) || (n >= 1000 && count != 10) {
			t.Fatalf("drew %v", counts)
		}
	}
	if _, err := f.try("mix: {sources: [{jsonl: ten}, {json: ten}]}", "", engine.Options{}); err == nil || !strings.Contains(err.Error(), `source 1: unknown source "json"; did you mean "jsonl"`) {
		t.Errorf("got %v", err)
	}
}

func TestBucketsSavePaddingAndLoseNothing(t *testing.T) {
	f := newTables(t)
	const batch = "{batch: {size: 4, fields: {tokens: {pad_value: 0}}}}"
	plain, bucketed := f.open("jsonl: hundred", "shuffle, "+batch, engine.Options{}), f.open("jsonl: hundred", "shuffle, {bucket: {pool: 8}}, "+batch, engine.Options{})
	if a, b := len(f.column(plain, "tokens")), len(f.column(bucketed, "tokens")); b > a*8/10 {
		t.Errorf("%d tokens with padding, and %d in buckets", a, b)
	}
	if a, b := f.column(plain, "n"), f.column(bucketed, "n"); !slices.Equal(sorted(a), sorted(b)) {
		t.Errorf("got %v", b)
	}
}

func TestAnotherWorldSizeResumesThroughMixFilterAndPack(t *testing.T) {
	f := newTables(t)
	for _, steps := range []string{"{pack: 16}, {batch: %d}", "{bucket: {pool: 2}}, {select: n}, {rename: {tokens: n}}, {batch: %d}"} {
		world := func(size int, state []byte) (ranks []*engine.Loader) {
			for rank := range size {
				l := f.open(mixed, "shuffle, {filter: {min_length: 3}, field: tokens}, "+fmt.Sprintf(steps, 8/size), engine.Options{Rank: rank, WorldSize: size, StepsPerEpoch: 3})
				if state != nil {
					if err := l.Restore(state, true); err != nil {
						t.Fatal(err)
					}
				}
				ranks = append(ranks, l)
			}
			return ranks
		}
		epoch := func(ranks []*engine.Loader) (global [3][]int64, state []byte) {
			var states [][]byte
			for _, l := range ranks {
				values := f.column(l, "tokens")
				for i := range global {
					global[i] = append(global[i], values[i*len(values)/3:(i+1)*len(values)/3]...)
				}
				own, err := l.Checkpoint()
				if states = append(states, own); err != nil {
					t.Fatal(err)
				}
			}
			state, err := engine.MergeCheckpoints(states...)
			if err != nil {
				t.Fatal(err)
			}
			return global, state
		}
		unbroken := world(4, nil)
		_, state := epoch(unbroken)
		for _, size := range []int{1, 2, 4} {
			want, _ := epoch(unbroken)
			var got [3][]int64
			if got, state = epoch(world(size, state)); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s at %d ranks:\n got %v\nwant %v", steps, size, got, want)
			}
		}
	}
}
