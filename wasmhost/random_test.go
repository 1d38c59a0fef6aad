package wasmhost_test

import (
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

func TestGetrandomStartsEachSampleAfresh(t *testing.T) {
	module, err := wasmhost.Stamp(t.Context(), wasmtest.C(t, "testdata/random.c"), wasmhost.Options{})
	if err != nil {
		t.Fatal(err)
	}
	// The guest adds a page for each sample, so it would soon pass this limit if its memory did not shrink.
	p := load(t, module, wasmhost.Options{Limits: wasmhost.Limits{Memory: 1 << 20}})
	operator := p.Provider().Operators[0]
	if stamped, err := wasmhost.Specs(module); err != nil || stamped[0].Deterministic || operator.Spec.Deterministic {
		t.Errorf("the operator counts as deterministic (error: %v)", err)
	}
	firstDraw := func(seed uint64, id string) uint64 {
		stream := op.NewRand(seed, op.Derive(op.Salt(id), 1))
		return stream.Uint64()
	}
	for _, id := range []string{"a", "b", "a"} {
		step, err := operator.Bind(op.Config{ID: id, In: record.Schema{Open: true}})
		if err != nil || step.Fuser != nil {
			t.Fatal("the step is fusable, or did not bind:", err)
		}
		for _, it := range run(t, labels(make([]int64, 600)...), step).Items {
			want := int64(firstDraw(it.Seed, id) + firstDraw(0, id) + 1)
			if got := record.Elements[int64](*it.Get("label"))[0]; it.Err != nil || got != want {
				t.Fatalf("step %s gave %s the number %d, want %d (error: %v)", id, it.Key, got, want, it.Err)
			}
		}
	}
}

func TestAGeneratorFromSetUpIsRefused(t *testing.T) {
	p := load(t, wasmtest.C(t, "testdata/random.c", "-DKEPT=100"), wasmhost.Options{})
	step := bind(t, p, "draw", nil)
	// The profiler may meet the refusal first, so it has to last.
	for _, samples := range []int{101, 1} {
		err := step.Kernel.Run(t.Context(), labels(make([]int64, samples)...))
		expectError(t, err, "the operator draw keeps a random generator", "rand::rng()")
		if !op.IsFatal(err) {
			t.Error("on_error could skip it")
		}
	}
}
