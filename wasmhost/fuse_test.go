package wasmhost_test

import (
	"math"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

func TestStepsOfOneModuleShareACallAndTheirPayloads(t *testing.T) {
	step := bind(t, load(t, faultsModule(t), wasmhost.Options{}), "act", nil)
	// The first sample changes on any call but the first. The second sums its addresses.
	c := chunkOf("label", record.NewScalar(countCalls), record.NewTensor([]int64{address, 0}, 2))
	thrice := run(t, c, fuse(t, step, step, step)).Items
	if got := record.Elements[int64](*thrice[0].Get("label"))[0]; got != countCalls {
		t.Errorf("the steps took %d calls", got)
	}
	c = chunkOf("label", record.NewScalar[int64](0), record.NewTensor([]int64{address, 0}, 2))
	twice := run(t, c, fuse(t, step, step)).Items
	if a, b := record.Elements[int64](*thrice[1].Get("label"))[1], record.Elements[int64](*twice[1].Get("label"))[1]; a == 0 || 2*a != 3*b {
		t.Errorf("the payload moved: its addresses sum to %d in three steps and %d in two", a, b)
	}
}

func TestFusionAndChunkingChangeNothing(t *testing.T) {
	rust := load(t, wasmtest.Rust(t, testPlugin), wasmhost.Options{})
	steps := []*op.Step{
		bind(t, load(t, faultsModule(t), wasmhost.Options{Limits: tight}), "act", nil),
		bind(t, load(t, invertModule(t), wasmhost.Options{}), "invert", nil),
	}
	for _, name := range []string{"increment", "increment@length", "is_even", "look_up", "draw", "shout", "top_row", "top_row_undeclared", "length"} {
		steps = append(steps, bind(t, rust, name, nil))
	}
	values := []int64{0, 1, 2, 8, 9, 12, math.MaxInt64, trap, fail, badOffset, badDType}
	rapid.Check(t, func(r *rapid.T) {
		chosen := rapid.SliceOfN(rapid.SampledFrom(steps), 1, 6).Draw(r, "steps")
		drawn := rapid.SliceOfN(rapid.SampledFrom(values), 1, 6).Draw(r, "labels")
		fresh := func() *op.Chunk {
			c := labels(drawn...)
			for i := range c.Items {
				c.Items[i].Set("image", image(1+i*50, 200).Share())
				c.Items[i].Set("text", record.NewString("ß text"[:2+i%5]))
				c.Items[i].Set("data", record.NewBytes(make([]byte, i)))
			}
			return c
		}
		got, want := run(t, fresh(), fuse(t, chosen...)), fresh()
		for i := range want.Items {
			run(t, &op.Chunk{Items: want.Items[i : i+1]}, chosen...)
		}
		same := func(a, b op.Item) bool {
			return !a.Live() || !slices.ContainsFunc(a.Fields, func(f record.Field) bool { return !f.Value.Equal(*b.Get(f.Name)) })
		}
		if show(got) != show(want) || !slices.EqualFunc(got.Items, want.Items, same) {
			r.Fatalf("together: %s\nalone:    %s", show(got), show(want))
		}
	})
}

func TestWorkersShareAPlugin(t *testing.T) {
	p := load(t, faultsModule(t), wasmhost.Options{})
	step := bind(t, p, "act", nil)
	var workers sync.WaitGroup
	for range 7 {
		workers.Go(func() {
			for range 30 {
				c := labels(1, doPanic, 3)
				if err := step.Kernel.Run(t.Context(), c); err != nil {
					t.Error(err)
				}
				expect(t, c, "label=2 | act: panicked at a.c:14: oh\ufffd[2Jno | label=4")
			}
		})
	}
	workers.Wait()
}

func TestInstructionsLeaveOutSetUp(t *testing.T) {
	step := bind(t, load(t, invertModule(t), wasmhost.Options{}), "invert", nil)
	count := func(rows int) int64 { return run(t, chunkOf("image", image(rows, 1024)), step).Instructions }
	first, double, triple := count(500), count(1000), count(1500)
	if again := count(500); again != first || first < 500*1024*3/16 || triple-double != double-first {
		t.Errorf("counted %d, then %d, and for larger images %d and %d", first, again, double, triple)
	}
}

func TestCountsDoNotDependOnEarlierCalls(t *testing.T) {
	step := bind(t, load(t, wasmtest.Rust(t, testPlugin), wasmhost.Options{}), "shout", nil)
	count := func() int64 {
		c := texts("some words")
		c.Counting = true
		return run(t, c, step).Instructions
	}
	first := count()
	run(t, texts("other", "words of other lengths"), step)
	if second := count(); first == 0 || second != first {
		t.Errorf("counted %d, and then %d", first, second)
	}
}

type slots struct{ batch []byte }

func (slots) Alloc(n int) []byte { return record.NewAligned(n) }

func (s slots) Slot(*op.Item, string, record.DType, record.Shape) []byte { return s.batch }

func TestResultsGoStraightToTheBatch(t *testing.T) {
	c, batch := chunkOf("image", record.NewTensor([]uint8{1, 2}, 2)), make([]byte, 2)
	c.Memory = slots{batch}
	run(t, c, bind(t, load(t, invertModule(t), wasmhost.Options{}), "invert", nil))
	if &c.Items[0].Get("image").Data[0] != &batch[0] || !slices.Equal(batch, []byte{254, 253}) {
		t.Errorf("the batch is %v", batch)
	}
}
