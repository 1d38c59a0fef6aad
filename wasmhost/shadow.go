package wasmhost

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// RandSection marks a module that was built with a crate of random generators. It may use one without getrandom.
const RandSection = "cedar.rand"

// A step's first samples are checked: enough to find a draw that matters one time in a hundred, unless they are slow.
const (
	mostChecked  = 512
	leastChecked = 4
	checkTime    = time.Second
)

const keptAdvice = `keeps a random generator, or other state that changes its results, between samples.
Every sample would get the same numbers, or numbers that depend on the worker.
Keep no generator in a struct or a static, and make one inside the operator:
    let mut rng = rand::rng();
or take the argument ` + "`rng: &mut Rng`" + `, and write:
    let mut rng = StdRng::seed_from_u64(rng.next_u64());`

// shadowCheck refuses a step that keeps a generator from set-up, or one with a constant seed. Nothing in
// the memory tells that from a cache or a scratch buffer, but only the generator changes results. So
// samples also go through a shadow: an instance that is never restored, and whose state runs ahead.
type shadowCheck struct {
	passed  atomic.Bool
	refusal atomic.Pointer[error]

	mu      sync.Mutex
	shadow  *setup
	samples int
	spent   time.Duration
}

func (s *step) needsCheck() bool {
	return s.plugin.hasGenerators && s.spec.Kind != op.Reader && !s.kept.passed.Load()
}

// runChecked runs one item, and checks it unless another worker is checking one.
func (s *step) runChecked(ctx context.Context, c *op.Chunk, item []op.Item) error {
	check := &s.kept
	locked := check.mu.TryLock()
	if locked {
		defer check.mu.Unlock()
	}
	if refusal := check.refusal.Load(); refusal != nil {
		return *refusal
	}
	if !locked || !s.needsCheck() || !item[0].Live() {
		return kernel{s}.runOrIsolate(ctx, c, item)
	}
	input, watched := item[0].Clone(), *s
	watched.streamEnd = new(op.Rand)
	if err := (kernel{&watched}).runOrIsolate(ctx, c, item); err != nil || item[0].Err != nil {
		return err
	}
	start := time.Now()
	again, streamEnd := check.runShadow(ctx, s, input)
	check.spent += time.Since(start)
	check.samples++

	// A generator that getrandom seeds on first use is sound. It shows as a draw that the shadow does not make.
	if again != nil && streamEnd == *watched.streamEnd && !sameResult(&item[0], again) {
		refusal := op.Fatal(fmt.Errorf("the operator %s %s", s.spec.Name, keptAdvice))
		check.refusal.Store(&refusal)
		return refusal
	}
	if check.samples >= mostChecked || check.samples >= leastChecked && check.spent > checkTime {
		check.passed.Store(true)
		if in, err := s.plugin.acquire(ctx, check.shadow, false); err == nil {
			in.spoilt = true // This frees its memory.
			s.plugin.release(in)
		}
	}
	return nil
}

// runShadow returns the shadow's result, or nil if it failed, and getrandom's stream as it left that.
func (check *shadowCheck) runShadow(ctx context.Context, s *step, input record.Sample) (result *op.Item, streamEnd op.Rand) {
	if check.shadow == nil {
		check.shadow = &setup{operator: s.operator, id: s.id, params: s.params, isShadow: true}
	}
	shadow := *s
	shadow.setup, shadow.streamEnd = check.shadow, &streamEnd
	runs := 2 // With one, it would stay in step with a lone worker's instance.
	if s.plugin.random {
		runs = 1
	}
	for range runs {
		c := &op.Chunk{Items: []op.Item{{Sample: input.Clone()}}}
		result = &c.Items[0]
		if runPass(ctx, c, kernel{&shadow}, c.Items, false) != nil || result.Err != nil {
			return nil, streamEnd
		}
	}
	return result, streamEnd
}

func sameResult(a, b *op.Item) bool {
	return a.Dropped == b.Dropped && bytes.Equal(record.Marshal(a.Sample), record.Marshal(b.Sample)) &&
		bytes.Equal(record.Marshal(a.Children...), record.Marshal(b.Children...))
}
