package wasmhost_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

// What testdata/faults.c can be told to do.
const (
	loop int64 = iota - 100
	recurseWide
	recurseDeep
	fillForever
	fillHuge
	growMemory
	growTable
	trap
	divide
	doPanic
	fail
	badTable
	badOffset
	badLength
	badShape
	badOrigin
	badDType
	badName
	badText
	badIndex
	noReply
	bigOutput
	bigTable
	flood
	leak
	countCalls
	address
	printAndExit
	probeWASI
	slowImport
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func faultsModule(t testing.TB, flags ...string) []byte {
	return wasmtest.C(t, "testdata/faults.c", append(flags, "-mreference-types", "-Wl,--growable-table")...)
}

var tight = wasmhost.Limits{Memory: 8 << 20, Table: 10_000, Stack: 1 << 20, Output: 100 << 10}

// bystander runs another plugin and the garbage collector, which would wait for ever for a guest
// that never yields. The function that it returns waits for their next round.
func bystander(t *testing.T) (progress func()) {
	step := bind(t, load(t, invertModule(t), wasmhost.Options{}), "invert", nil)
	rounds, done := make(chan struct{}), make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			c := chunkOf("image", record.NewScalar[uint8](5))
			if err := step.Kernel.Run(context.Background(), c); err != nil || c.Items[0].Get("image").Data[0] != 250 {
				t.Errorf("the other plugin gave %s, %v", show(c), err)
			}
			runtime.GC()
			select {
			case rounds <- struct{}{}:
			case <-time.After(10 * time.Millisecond):
			case <-done:
				return
			}
		}
	})
	t.Cleanup(func() { close(done); wg.Wait() })
	return func() { <-rounds; <-rounds }
}

func TestAFaultFailsOnlyItsSample(t *testing.T) {
	progress := bystander(t)
	step := bind(t, load(t, faultsModule(t), wasmhost.Options{Limits: tight}), "act", nil)
	for _, test := range []struct {
		act   int64
		limit error
		text  string
	}{
		{recurseDeep, wasmhost.ErrStack, "raise limits.stack"},
		{growMemory, wasmhost.ErrMemory, "needs over 8.0 MiB; if that is expected, raise limits.memory"},
		{growTable, wasmhost.ErrTable, "raise limits.table"},
		{bigOutput, wasmhost.ErrOutput, "raise limits.output"},
		{bigTable, wasmhost.ErrOutput, "raise limits.output"},
		{fillHuge, nil, "trapped: out of bounds memory access"},
		{trap, nil, "trapped: unreachable\n  in run"},
		{divide, nil, "trapped: integer divide by zero"},
		{doPanic, nil, "panicked at a.c:14: oh\ufffd[2Jno"},
		{fail, nil, "refused"},
		{badTable, nil, "bad reply: bad frame: it does not start with a frame header"},
		{badOffset, nil, "out of range"},
		{badLength, nil, "needs 8 bytes"},
		{badShape, nil, "9 dimensions"},
		{badOrigin, nil, "the origin 1073741824 is out of order or out of range"},
		{badDType, nil, `broke its spec for field "label"`},
		{badName, nil, "it did not write it"},
		{badText, nil, "bad call of log: its 4294967295 bytes"},
		{badIndex, nil, "bad call of fail: the request has no sample"},
		{noReply, nil, "returned before reply"},
		{printAndExit, nil, "it printed: out of luck"},
	} {
		c := labels(1, 0, 3)
		c.Items[1].Set("label", record.NewTensor([]int64{test.act}, 1))
		err := run(t, c, step).Items[1].Err
		expectError(t, err, test.text)
		if test.limit != nil && !errors.Is(err, test.limit) || op.IsTransient(err) || op.IsFatal(err) {
			t.Errorf("%v is of the wrong class", err)
		}
		if err != nil {
			expect(t, c, "label=2 | act: "+err.Error()+" | label=4")
		}
	}
	progress()
}

func TestEndlessGuestsMeetTheDeadline(t *testing.T) {
	progress := bystander(t)
	limits := wasmhost.Limits{Time: 250 * time.Millisecond}
	step := bind(t, load(t, faultsModule(t), wasmhost.Options{Limits: limits}), "act", nil)
	for _, act := range []int64{loop, recurseWide, fillForever, slowImport} {
		if err := run(t, labels(act), step).Items[0].Err; !errors.Is(err, wasmhost.ErrTime) || !op.IsTransient(err) {
			t.Errorf("act %d gave %v", act, err)
		}
	}
	if err := step.Kernel.Run(t.Context(), labels(1, loop)); !errors.Is(err, wasmhost.ErrTime) || !op.IsTransient(err) {
		t.Errorf("a chunk gave %v", err)
	}
	progress()

	_, err := wasmhost.Load(t.Context(), faultsModule(t, "-DSTART=for(;;)sink++"), wasmhost.Options{Limits: limits})
	expectError(t, err, "starting the plugin: time limit exceeded")
}

func TestOthersRunBesideAnEndlessGuest(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	progress := bystander(t)
	step := bind(t, load(t, faultsModule(t), wasmhost.Options{Limits: wasmhost.Limits{Time: time.Hour}}), "act", nil)
	for _, act := range []int64{loop, recurseWide, fillForever} {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- step.Kernel.Run(ctx, labels(act)) }()
		progress()
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("act %d gave %v", act, err)
		}
	}
}

// sharedCore is a worker's memory that counts the offers of its core.
type sharedCore struct {
	op.Memory
	yields int
	stop   func()
}

func (s *sharedCore) Yield() {
	if s.yields++; s.yields == 10 {
		s.stop()
	}
}

func TestAnEndlessGuestOffersItsCoreAndGetsNoMemoryForThat(t *testing.T) {
	var charged budget
	step := bind(t, load(t, faultsModule(t), wasmhost.Options{Limits: wasmhost.Limits{Time: time.Minute}, Memory: &charged}), "act", nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	start, c := charged.Load(), labels(loop)
	c.Memory = &sharedCore{stop: func() {
		if now := charged.Load(); now != start {
			t.Errorf("its memory grew from %d to %d bytes", start, now)
		}
		cancel()
	}}
	if err := step.Kernel.Run(ctx, c); !errors.Is(err, context.Canceled) {
		t.Errorf("it ended with %v", err)
	}
}

type budget struct{ atomic.Int64 }

func (b *budget) Charge(bytes int64) { b.Add(bytes) }

func TestALeakCostsInstancesButNoSamples(t *testing.T) {
	var log bytes.Buffer
	var charged budget
	p := load(t, faultsModule(t), wasmhost.Options{Limits: tight, Memory: &charged, Log: slog.New(slog.NewTextHandler(&log, nil))})
	step, start := bind(t, p, "act", nil), charged.Load()
	run(t, labels(leak), step)
	if grown := charged.Load() - start; start < 1<<20 || grown != 20<<16 {
		t.Errorf("charged %d bytes at first, and then %d more", start, grown)
	}
	for range 5 {
		for _, it := range run(t, labels(leak, leak, leak, leak, leak, leak, leak), step).Items {
			if it.Err != nil || charged.Load() > tight.Memory {
				t.Fatalf("got %v with %d bytes charged", it.Err, charged.Load())
			}
		}
	}
	if !strings.Contains(log.String(), "may leak memory") {
		t.Errorf("the log is %q", &log)
	}
	if err := p.Close(); err != nil || charged.Load() != 0 {
		t.Errorf("Close gave %v and left %d bytes charged", err, charged.Load())
	}
	expectError(t, step.Kernel.Run(t.Context(), labels(1)), "closed")
}

func TestLogRate(t *testing.T) {
	var log bytes.Buffer
	options := wasmhost.Options{Limits: wasmhost.Limits{LogRate: 7}, Log: slog.New(slog.NewTextHandler(&log, nil))}
	err := run(t, labels(flood), bind(t, load(t, faultsModule(t), options), "act", nil)).Items[0].Err
	lines, warnings := strings.Count(log.String(), "msg=line"), strings.Count(log.String(), "log rate limit exceeded")
	if err != nil || lines < 7 || lines > 14 || warnings != 1 { // The flood may straddle two seconds.
		t.Errorf("got %v and the log\n%s", err, &log)
	}
}

func TestWASIOffersNothing(t *testing.T) {
	expect(t, run(t, labels(probeWASI), bind(t, load(t, faultsModule(t), wasmhost.Options{}), "act", nil)), "label=0")
}

func TestABufferOutOfRange(t *testing.T) {
	step := bind(t, load(t, faultsModule(t), wasmhost.Options{}), "act", nil)
	c := run(t, chunkOf("label", record.NewTensor(make([]int64, 1<<16), 1<<16), record.NewScalar[int64](1)), step)
	expectError(t, errors.New(show(c)), "bad result of cedar_buffer", "| label=2")
}
