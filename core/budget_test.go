package core_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// withStep adds a step named "custom", which writes a field y of this type.
func withStep(y record.Type, f func(*op.Chunk, *op.Item) error) *world {
	spec := op.Spec{Name: "custom", Kind: op.Map, Reads: []op.Port{{Field: "x"}}, Writes: []op.Port{{Field: "y", Type: y}}}
	return &world{alter: func(p *op.Provider) {
		p.Operators = append(p.Operators, op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
			step, err := op.NewStep(spec, cfg)
			if err == nil {
				step.Kernel = op.Each(cfg.ID, f)
			}
			return step, err
		}})
	}}
}

func bytesOf(dims ...int) record.Type { return record.TensorType(record.Uint8, record.NoRole, dims...) }

func TestSamplesInWorkStayWithinTheBudget(t *testing.T) {
	const sample, budget = 4 << 20, 16 << 20
	for _, steps := range []string{"custom, {batch: 4}", "custom, coin, {batch: 4}"} {
		for _, ranks := range []int{1, 4} {
			var inWork, over atomic.Int64
			w := withStep(bytesOf(), func(c *op.Chunk, it *op.Item) error {
				if err := c.Reserve(sample); err != nil {
					return err
				}
				if now := inWork.Add(sample); now > budget+sample {
					over.Store(now)
				}
				time.Sleep(200 * time.Microsecond)
				inWork.Add(-sample)
				it.Set("y", record.NewScalar(uint8(0)))
				return nil
			})
			shared := share(t, core.Quota{Workers: 32, Memory: budget})
			var running sync.WaitGroup
			for range ranks {
				l := w.open(t, document(100, steps), core.Options{Shared: shared})
				running.Go(func() { epoch(t, l) })
			}
			if running.Wait(); over.Load() > 0 {
				t.Errorf("%s, %d loaders: %d bytes were in work", steps, ranks, over.Load())
			}
		}
	}
}

func TestLargeResultsDoNotPileUpBeforeASlowTrainer(t *testing.T) {
	const sample = 2 << 20
	var made atomic.Int64
	w := withStep(bytesOf(record.AnyDim), func(c *op.Chunk, it *op.Item) error {
		time.Sleep(time.Millisecond) // All workers start before any size is known.
		err := c.Reserve(sample)
		if err == nil {
			made.Add(1)
			it.Set("y", c.Output(it, "y", record.Uint8, record.NoRole, record.Dims(sample)))
		}
		return err
	})
	l := w.open(t, document(64, "custom, {batch: 1}"), core.Options{Workers: 32, Memory: 4 * sample})
	for taken := int64(1); taken <= 64; taken++ {
		next(t, l)
		time.Sleep(time.Millisecond)
		if ahead := made.Load() - taken; ahead > 5 {
			t.Fatalf("%d samples are ready, where 4 fit", ahead)
		}
	}
}

// A step that makes its result outside the batch needs as much again for the copy.
func TestCopiesIntoTheFirstBatchesWaitForRoom(t *testing.T) {
	const sample, budget = 4 << 20, 32 << 20
	var l *core.Loader
	var over atomic.Int64
	w := withStep(bytesOf(record.AnyDim), func(c *op.Chunk, it *op.Item) error {
		err := c.Reserve(sample)
		if err == nil {
			it.Set("y", c.Tensor(record.Uint8, record.NoRole, record.Dims(sample)))
			time.Sleep(5 * time.Millisecond)
		}
		return err
	})
	watcher := watchedHeap(func() {
		if used := l.Stats().MemoryBytes; used > budget+sample {
			over.Store(used)
		}
	})
	l = w.open(t, document(16, "custom, {batch: 1}"), core.Options{Workers: 16, Memory: budget, Allocator: watcher, Epochs: 1})
	for range 16 {
		next(t, l)
	}
	if over.Load() > 0 {
		t.Errorf("%d bytes were charged", over.Load())
	}
}

// watchedHeap is an Allocator that calls itself at each allocation.
type watchedHeap func()

func (watchedHeap) Free([]byte) {}

func (f watchedHeap) Alloc(n int) ([]byte, error) {
	f()
	return record.NewAligned(n), nil
}

func TestABatchThatCannotFitIsRefused(t *testing.T) {
	const rows, size = 1 << 20, 4 << 20
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "lower the batch size") }
	making := func(sizeOf func(index int64) int) func(*op.Chunk, *op.Item) error {
		return func(c *op.Chunk, it *op.Item) error {
			it.Set("y", c.Output(it, "y", record.Uint8, record.NoRole, record.Dims(sizeOf(it.Index))))
			return nil
		}
	}
	large := making(func(int64) int { return size })
	steps := fmt.Sprintf("custom, {batch: %d}", rows)
	if _, err := withStep(bytesOf(size), large).try(t, document(rows, steps), core.Options{}); !refused(err) {
		t.Errorf("with sizes in the types, opening gave %v", err)
	}
	l := withStep(bytesOf(record.AnyDim), large).open(t, document(rows, steps), core.Options{})
	if _, err := l.Next(t.Context()); !refused(err) {
		t.Errorf("with sizes in the samples, the first batch gave %v", err)
	}

	// These rows share their memory, so that a lane can gather many.
	one := record.NewTensor(make([]uint8, size), size).Share()
	w := withStep(bytesOf(record.AnyDim), func(_ *op.Chunk, it *op.Item) error {
		it.Set("y", one)
		return nil
	})
	l = w.open(t, document(rows, fmt.Sprintf("custom, coin, {batch: %d}", rows)), core.Options{})
	if _, err := l.Next(t.Context()); !refused(err) || len(w.seen("coin")) > rows/2 {
		t.Errorf("behind a filter, the first batch gave %v after %d samples", err, len(w.seen("coin")))
	}

	// Neither a size that the data never reaches nor a small budget is a reason.
	l = withStep(bytesOf(size), large).open(t, document(3, steps), core.Options{Memory: 1 << 20})
	if batch := next(t, l); batch.Size != 3 {
		t.Errorf("got %d samples", batch.Size)
	}
}
