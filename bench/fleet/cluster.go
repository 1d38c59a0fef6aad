package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	batchSize = 16
	roundTrip = 200 * time.Microsecond
)

// scenario is a step that sleeps for cost and gives that many bytes, behind the trainer's one link.
type scenario struct {
	cost    time.Duration
	bytes   int
	gigabit float64
}

func (s scenario) String() string {
	return fmt.Sprintf("%v and %d kB a sample, %g Gbit/s", s.cost, s.bytes/1000, s.gigabit)
}

// numbers is a source that costs nothing, and that every worker sees.
type numbers struct{}

func (numbers) Info() op.DatasetInfo { return op.DatasetInfo{Len: 1 << 30} }
func (numbers) Close() error         { return nil }

func (numbers) Version(context.Context, int64) (string, error) { return "1", nil }

func (numbers) Read(_ context.Context, c *op.Chunk, _ func(string) bool) error {
	for it := range c.Live() {
		it.Key = "sample"
	}
	return nil
}

func (s scenario) provider() op.Provider {
	result := record.NewTensor(make([]uint8, s.bytes), s.bytes).Share()
	spec := op.Spec{Name: "work", Kind: op.Map, Writes: []op.Port{{Field: "x"}}}
	bind := func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		step.Kernel = op.KernelFunc(func(_ context.Context, c *op.Chunk) error {
			time.Sleep(s.cost * time.Duration(len(c.Items)))
			for it := range c.Live() {
				it.Set("x", result)
			}
			return nil
		})
		return step, nil
	}
	open := func(context.Context, op.Params, op.Env) (op.Dataset, error) { return numbers{}, nil }
	return op.Provider{
		// Profiles are stored by the steps' code, and each scenario needs its own.
		Operators: []op.Operator{{Spec: spec, Code: s.String(), Bind: bind}},
		Sources:   []op.Source{{Spec: op.Spec{Name: "numbers", Kind: op.Reader}, Open: open}},
	}
}

// cluster is simulated workers. They run the real Host in this process; their cores and the link are sleeps.
type cluster struct {
	scenario
	doc     *pipeline.Document
	catalog op.Catalog
	carried atomic.Int64 // bytes

	mu      sync.Mutex
	free    time.Time // when the link has sent all that is queued
	workers []*worker
	listed  int
	changed chan struct{}
}

type worker struct {
	*cluster
	name string
	host *core.Host
}

func newCluster(s scenario) *cluster {
	c := &cluster{scenario: s, changed: make(chan struct{})}
	c.doc = must(pipeline.Parse(fmt.Appendf(nil, "source: {numbers: {}}\nsteps: [work, {batch: %d}]", batchSize), "fleet.yaml"))
	check(c.catalog.Add("", plan.Provider()))
	check(c.catalog.Add("", s.provider()))
	return c
}

func (c *cluster) prepare(o core.Options) *core.Setup {
	o.Workers, o.Log = 1, slog.New(slog.DiscardHandler)
	return must(core.Prepare(c.doc, o))
}

// trainer has one core, which it keeps for itself.
func (c *cluster) trainer() *core.Loader {
	return must(c.prepare(core.Options{Peers: c, RemoteOnly: true, Memory: 1 << 30}).Open(context.Background(), &c.catalog))
}

func (c *cluster) resize(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.workers) < n {
		host := c.prepare(core.Options{Memory: 1 << 20}).Host(context.Background(), &c.catalog)
		c.workers = append(c.workers, &worker{c, fmt.Sprint("worker ", len(c.workers)), host})
	}
	close(c.changed)
	c.listed, c.changed = n, make(chan struct{})
}

func (c *cluster) close() {
	for _, w := range c.workers {
		check(w.host.Close())
	}
}

// Watch implements core.Peers.
func (c *cluster) Watch() (now []core.Peer, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.workers[:c.listed] {
		now = append(now, w)
	}
	return now, c.changed
}

// Name implements core.Peer.
func (w *worker) Name() string { return w.name }

// Call implements core.Peer. The host's one copy into the reply stands for the trainer's copy from a socket.
func (w *worker) Call(ctx context.Context, request []byte, alloc func(int) []byte) ([]byte, error) {
	reply, err := w.host.Answer(ctx, request, alloc)
	w.mu.Lock()
	w.free = time.Now().Add(max(time.Until(w.free), 0) + time.Duration(8*float64(len(reply))/w.gigabit))
	wait := time.Until(w.free) + roundTrip
	w.mu.Unlock()
	select {
	case <-time.After(wait):
		w.carried.Add(int64(len(reply)))
		return reply, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
