package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cedar-test")
	if err != nil || os.Setenv("CEDAR_CACHE_DIR", dir) != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(dir)
		os.Exit(code)
	}))
}

// world is a small source and family of operators whose calls tests can watch and disturb.
// Sample i has the key "s<i>", a scalar id, and a vector x of width values from 1000i up.
type world struct {
	mu      sync.Mutex
	calls   map[string][]string // the keys that each step has seen
	version int
	// before runs ahead of each step on each sample, and of each read. Its error fails the sample.
	before func(step, key string) error
	// label, if set, gives each sample that field, which is not metadata.
	label func(id int64) record.Value
	// alter changes the source and the operators that a loader gets.
	alter func(*op.Provider)
}

func (w *world) visit(step, key string) error {
	w.mu.Lock()
	if w.calls == nil {
		w.calls = map[string][]string{}
	}
	w.calls[step] = append(w.calls[step], key)
	w.mu.Unlock()
	if w.before != nil {
		return w.before(step, key)
	}
	return nil
}

func (w *world) seen(step string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls[step])
}

var vector = record.TensorType(record.Int64, record.NoRole, record.AnyDim)

type numbers struct {
	*world
	n, width int
}

func (d numbers) Info() op.DatasetInfo {
	schema := record.Schema{}.With("id", record.TensorType(record.Int64, record.NoRole)).With("x", vector)
	if d.label != nil {
		schema = schema.With("label", record.Type{})
	}
	return op.DatasetInfo{Len: int64(d.n), Fingerprint: fmt.Sprint(d.n, d.version), Metadata: []string{"id"}, Schema: schema}
}

func (d numbers) Read(_ context.Context, c *op.Chunk, want func(string) bool) error {
	for it := range c.Live() {
		it.Key = fmt.Sprint("s", it.Index)
		if want("id") {
			it.Set("id", record.NewScalar(it.Index))
		}
		if d.label != nil && want("label") {
			it.Set("label", d.label(it.Index))
		}
		if !want("x") {
			continue
		}
		if err := d.visit(op.SourceStep, it.Key); err != nil {
			it.Fail(op.SourceStep, err)
			continue
		}
		x := c.Tensor(record.Int64, record.NoRole, record.Dims(d.width))
		elements := record.Elements[int64](x)
		for i := range elements {
			elements[i] = 1000*it.Index + int64(i+d.version)
		}
		it.Set("x", x)
	}
	return nil
}

func (d numbers) Version(_ context.Context, i int64) (string, error) {
	return fmt.Sprint(i, d.width, d.version), nil
}
func (numbers) Close() error { return nil }

// numberShards streams the same samples, dealt to shards in turn.
type numberShards struct {
	numbers
	shards int
}

func (d numberShards) Info() op.DatasetInfo {
	info := d.numbers.Info()
	info.Shards, info.Metadata = d.shards, nil
	return info
}

func (d numberShards) Load(_ context.Context, r op.LoadRequest) (op.Segment, *op.Cursor, error) {
	s, next := &numberSegment{numbers: d.numbers, want: r.Want}, max(int64(r.Shard), r.Offset)
	for ; len(s.ids) < 5 && next < int64(d.n); next += int64(d.shards) {
		s.ids = append(s.ids, next)
	}
	if next >= int64(d.n) {
		return s, nil, nil
	}
	return s, &op.Cursor{Shard: r.Shard, Offset: next}, nil
}

type numberSegment struct {
	numbers
	want func(string) bool
	ids  []int64
}

func (s *numberSegment) Len() int             { return len(s.ids) }
func (s *numberSegment) Size() int64          { return int64(8 * s.width * len(s.ids)) }
func (s *numberSegment) Buffers() []op.Buffer { return []op.Buffer{op.BufferOf(&s.ids, nil)} }
func (s *numberSegment) Release()             { clear(s.ids) }

func (s *numberSegment) Read(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	for _, row := range rows {
		one := op.Chunk{Memory: c.Memory, Items: []op.Item{*row.Item}}
		one.Items[0].Index = s.ids[row.N]
		if err := s.numbers.Read(ctx, &one, s.want); err != nil {
			return err
		}
		one.Items[0].Index = row.Item.Index
		*row.Item = one.Items[0]
	}
	return nil
}

// chain fuses by running its steps in turn.
type chain struct{}

func (chain) Fuse(run []*op.Step) (op.Fused, int) {
	return op.Fused{Kernel: op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
		for _, s := range run {
			if err := s.Kernel.Run(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})}, len(run)
}

type call struct {
	*op.Chunk
	*op.Item
	x    []int64
	n    int
	rand op.Rand
}

func (c call) output(n int) []int64 {
	out := c.Output(c.Item, "x", record.Int64, record.NoRole, record.Dims(n))
	c.Set("x", out)
	return record.Elements[int64](out)
}

func (w *world) operator(name string, kind op.Kind, field string, traits op.Traits, f func(call)) op.Operator {
	spec := op.Spec{Name: name, Kind: kind, Traits: traits, Params: []op.Param{{Name: "n", Type: op.Int, Default: 2}}, Reads: []op.Port{{Field: field}}}
	if kind != op.Filter {
		spec.Writes = []op.Port{{Field: field, SameType: true}}
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		step.Fuser = chain{}
		step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
			if err := w.visit(cfg.ID, it.Key); err != nil {
				return err
			}
			v := it.Get(step.Reads[0])
			if name == "add" {
				c.Own(v)
			}
			f(call{c, it, record.Elements[int64](*v), cfg.Params.Int("n"), op.NewRand(it.Seed, op.Salt(cfg.ID))})
			return nil
		})
		return step, nil
	}}
}

// pairs is a stream step that adds up each two samples.
type pairs struct{ held []record.Sample }

func (p *pairs) Push(s record.Sample, emit func(record.Sample)) error {
	if p.held = append(p.held, s); len(p.held) == 2 {
		sum := p.held[0].Clone()
		record.Elements[int64](*sum.Get("x"))[0] += record.Elements[int64](*s.Get("x"))[0]
		p.held = []record.Sample{sum}
		return p.Flush(emit)
	}
	return nil
}

func (p *pairs) Flush(emit func(record.Sample)) error {
	for _, s := range p.held {
		emit(s)
	}
	p.held = nil
	return nil
}
func (p *pairs) Save() []record.Sample           { return slices.Clone(p.held) }
func (p *pairs) Restore(s []record.Sample) error { p.held = slices.Clone(s); return nil }

func (w *world) provider() op.Provider {
	fixed := op.Traits{Deterministic: true}
	add := func(c call) {
		for i := range c.x {
			c.x[i] += int64(c.n)
		}
	}
	simple := func(name string, kind op.Kind, bind func(*op.Step, op.Config) error, params ...op.Param) op.Operator {
		spec := op.Spec{Name: name, Kind: kind, Params: params}
		return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
			step, _ := op.NewStep(spec, cfg)
			return step, bind(step, cfg)
		}}
	}
	return op.Provider{
		Sources: []op.Source{{
			Spec: op.Spec{
				Name: "numbers", Kind: op.Reader, Writes: []op.Port{{Field: "id"}, {Field: "x", Type: vector}},
				Params: []op.Param{{Name: "n", Type: op.Int, Required: true}, {Name: "width", Type: op.Int, Default: 4}, {Name: "shards", Type: op.Int, Default: 0}},
			},
			Open: func(_ context.Context, p op.Params, _ op.Env) (op.Dataset, error) {
				d := numbers{w, p.Int("n"), p.Int("width")}
				if p.Int("shards") > 0 {
					return numberShards{d, p.Int("shards")}, nil
				}
				return d, nil
			},
		}},
		Operators: []op.Operator{
			w.operator("add", op.Map, "x", op.Traits{Deterministic: true, Pointwise: true}, add),
			w.operator("costly", op.Map, "x", op.Traits{Deterministic: true, Cost: 10}, func(c call) {
				time.Sleep(100 * time.Microsecond)
				for i, out := 0, c.output(len(c.x)); i < len(out); i++ {
					out[i] = 3*c.x[i] + int64(c.n)
				}
			}),
			w.operator("noise", op.Map, "x", op.Traits{}, func(c call) {
				for i, out := 0, c.output(len(c.x)); i < len(out); i++ {
					out[i] = c.x[i] + int64(c.rand.Below(1000))
				}
			}),
			w.operator("crop", op.Map, "x", op.Traits{Crops: true}, func(c call) {
				n := (len(c.x) + c.n - 1) / c.n
				copy(c.output(n), c.x[c.rand.Below(len(c.x)-n+1):])
			}),
			w.operator("ragged", op.Map, "x", fixed, func(c call) { copy(c.output(1+int(c.x[0]/1000)%3), c.x) }),
			w.operator("keep_id", op.Filter, "id", fixed, func(c call) { c.Dropped = c.x[0]%int64(c.n) != 0 }),
			w.operator("keep_x", op.Filter, "x", fixed, func(c call) { c.Dropped = c.x[0]/1000%int64(c.n) == 1 }),
			w.operator("coin", op.Filter, "id", op.Traits{}, func(c call) { c.Dropped = c.rand.Chance(0.3) }),
			w.operator("copies", op.FlatMap, "x", fixed, func(c call) {
				for range c.x[0] / 1000 % 4 {
					c.Children = append(c.Children, c.Share())
				}
			}),
			w.operator("mix", op.BatchMap, "x", op.Traits{}, func(c call) { c.x[0] += int64(c.rand.Below(1000)) }),
			simple("pairs", op.Stream, func(s *op.Step, _ op.Config) error {
				s.Reads, s.NewStream = []string{"x"}, func() op.Streamer { return &pairs{} }
				return nil
			}),
			simple("only_id", op.Map, func(s *op.Step, cfg op.Config) error {
				s.Out, s.Reads, s.Deterministic = cfg.In.Without("x"), []string{"id"}, true
				s.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error { it.Delete("x"); return nil })
				return nil
			}),
			simple("both", op.Composite, func(s *op.Step, cfg op.Config) error {
				inner, err := cfg.Compose(cfg.In, 0, cfg.Children)
				if err == nil {
					*s = *inner
				}
				return err
			}, op.Param{Name: "steps", Type: op.Steps}),
		},
	}
}

// document is a pipeline over n samples, with further lines of YAML.
func document(n int, steps string, more ...string) string {
	return fmt.Sprintf("seed: 7\nsource: {numbers: {n: %d}}\nsteps: [%s]\n%s", n, steps, strings.Join(more, "\n"))
}

type tester interface {
	Helper()
	Cleanup(func())
	Fatal(...any)
}

func (w *world) prepare(t tester, text string, o core.Options) (*core.Setup, *op.Catalog, error) {
	doc, err := pipeline.Parse([]byte(text), "p.yaml")
	if err != nil {
		return nil, nil, err
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	provider := w.provider()
	if w.alter != nil {
		w.alter(&provider)
	}
	var catalog op.Catalog
	check(t, errors.Join(catalog.Add("", plan.Provider()), catalog.Add("", provider)))
	setup, err := core.Prepare(doc, o)
	return setup, &catalog, err
}

func (w *world) try(t tester, text string, o core.Options) (*core.Loader, error) {
	setup, catalog, err := w.prepare(t, text, o)
	if err != nil {
		return nil, err
	}
	l, err := setup.Open(context.Background(), catalog)
	if err == nil {
		t.Cleanup(func() { check(t, l.Close()) })
	}
	return l, err
}

func (w *world) open(t tester, text string, o core.Options) *core.Loader {
	t.Helper()
	l, err := w.try(t, text, o)
	check(t, err)
	return l
}

func open(t tester, text string, o core.Options) *core.Loader {
	t.Helper()
	return new(world).open(t, text, o)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got: %v", part, err)
		}
	}
}

// next returns a copy of the next batch, or nil at the end of an epoch.
func next(t tester, l *core.Loader) *core.Batch {
	t.Helper()
	b, err := l.Next(context.Background())
	if errors.Is(err, io.EOF) {
		return nil
	}
	check(t, err)
	defer b.Release()
	return &core.Batch{Sample: b.Clone(), Epoch: b.Epoch, Index: b.Index, Size: b.Size, Skipped: b.Skipped}
}

func epoch(t tester, l *core.Loader) (batches []*core.Batch) {
	t.Helper()
	for b := next(t, l); b != nil; b = next(t, l) {
		batches = append(batches, b)
	}
	return batches
}

// failure runs an epoch up to its error.
func failure(l *core.Loader) error {
	for {
		b, err := l.Next(context.Background())
		if err != nil {
			return err
		}
		b.Release()
	}
}

func digest(batches ...*core.Batch) string {
	d := core.NewDigest()
	for _, b := range batches {
		if b != nil {
			d.Add(b)
		}
	}
	return d.String()
}

func ints(b *core.Batch, field string) []int64 { return record.Elements[int64](*b.Get(field)) }

// realIDs lists the ids of the samples that are not padding.
func realIDs(batches ...*core.Batch) (ids []int64) {
	for _, b := range batches {
		for i, id := range ints(b, "id") {
			if valid := b.Get(plan.ValidField); valid == nil || valid.Data[i] == 1 {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func count(n int64) (ids []int64) {
	for i := range n {
		ids = append(ids, i)
	}
	return ids
}

func checkpoint(t tester, l *core.Loader) []byte {
	t.Helper()
	state, err := l.Checkpoint()
	check(t, err)
	return state
}
