package wasmhost

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/meter"
)

// instance is one copy of a module's state. One goroutine uses it at a time; only interrupt may be
// called from others.
type instance struct {
	plugin *Plugin
	module api.Module
	memory memory
	// self carries the instance to the imports. It is never cancelled: interrupt stops the guest.
	self          context.Context //nolint:containedctx // It is a constant, not a request's scope.
	run, allocate api.Function
	fuel, granted api.Global
	probe         api.MutableGlobal
	stack         [4]uint64
	deadline      *time.Timer

	// buffer is the part of the guest's memory that the host writes to.
	buffer []byte
	// steps numbers the set-ups that the guest has had.
	steps map[*setup]uint32
	// caller gets the guest's replies and failures during a call.
	caller caller
	output outputLog
	// worker, if not nil, is offered the core back whenever the guest refuels.
	worker yielder

	// owner is the only set-up that the instance may have, if its module uses getrandom or it is a shadow.
	owner    *setup
	snapshot *snapshot
	random   op.Rand

	used   bool // it has been released before
	spoilt bool // it must not be used again

	mu          sync.Mutex
	stop        api.MutableGlobal
	interrupted error
}

// caller is the host's side of a call to cedar_setup or cedar_run.
type caller interface {
	stepID() string
	fail(index uint32, err error) error
	reply(table []byte) (nextStep int32, err error)
}

// yielder is the op.Memory of a worker that may share its core with other pipelines.
type yielder interface{ Yield() }

type instanceKey struct{}

func (in *instance) start(ctx context.Context) (err error) {
	p := in.plugin
	in.steps, in.output = map[*setup]uint32{}, outputLog{in: in}
	in.memory = memory{budget: p.budget, refuelled: in.refuelled, refuse: func() { in.interrupt(p.limits.exceeded(ErrMemory)) }}
	if err := in.memory.reserve(p.limits.Memory); err != nil {
		return err
	}
	in.self = experimental.WithMemoryAllocator(context.WithValue(context.Background(), instanceKey{}, in),
		experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return &in.memory }))
	// wazero's defaults give WASI no files, no environment, fake clocks and fixed random bytes.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().WithStdout(&in.output).WithStderr(&in.output)
	if in.module, err = p.runtime.InstantiateModule(in.self, p.compiled, config); err != nil { //nolint:contextcheck // No guest code runs yet.
		return fmt.Errorf("starting the plugin: %w", err)
	}
	in.run, in.allocate = in.module.ExportedFunction(exportRun), in.module.ExportedFunction(exportBuffer)
	in.fuel, in.granted = in.module.ExportedGlobal(meter.Fuel), in.module.ExportedGlobal(meter.Granted)
	in.stop = in.module.ExportedGlobal(meter.Stop).(api.MutableGlobal)
	in.probe = in.module.ExportedGlobal(meter.Probe).(api.MutableGlobal)
	in.probe.Set(1)
	in.deadline = time.AfterFunc(math.MaxInt64, func() { in.interrupt(op.Transient(timeLimitError{p.limits.exceeded(ErrTime)})) })
	for _, name := range []string{meter.Start, exportInitialize} {
		if f := in.module.ExportedFunction(name); f != nil {
			if _, err := in.call(ctx, f); err != nil {
				return fmt.Errorf("starting the plugin: %w", err)
			}
		}
	}
	return nil
}

// refuelled reports whether the guest asks for memory only because it has used up a quantum of fuel.
func (in *instance) refuelled() bool {
	if in.probe == nil || in.probe.Get() != 0 {
		return false
	}
	in.probe.Set(1)
	if in.worker != nil {
		in.worker.Yield()
	}
	return true
}

func (in *instance) close() {
	if in.module != nil {
		in.deadline.Stop()
		_ = in.module.Close(in.self) // Only closing a file can fail, and it has none.
	}
	if in.snapshot != nil {
		in.snapshot.memory.Close()
	}
	in.memory.unmap()
}

// interrupt makes the guest trap within a quantum of fuel. The first cause is the call's error.
func (in *instance) interrupt(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.interrupted == nil {
		in.interrupted = cause
	}
	in.stop.Set(api.EncodeI64(-1))
}

func (in *instance) interruption() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.interrupted
}

// call runs an export under the time limit. Any error spoils the instance.
func (in *instance) call(ctx context.Context, f api.Function, args ...uint64) (uint64, error) {
	copy(in.stack[:], args)
	in.output.head = in.output.head[:0]
	unwatch := context.AfterFunc(ctx, func() { in.interrupt(op.Fatal(context.Cause(ctx))) })
	in.deadline.Reset(in.plugin.limits.Time)
	err := f.CallWithStack(in.self, in.stack[:]) //nolint:contextcheck // See self.
	// An interrupt that has begun may land at any later time.
	if timely, wanted := in.deadline.Stop(), unwatch(); !timely || !wanted {
		in.spoilt = true
	}
	in.output.flush()
	switch cause := in.interruption(); {
	case cause != nil && err != nil && in.plugin.debug != nil && !op.IsFatal(cause):
		err = fmt.Errorf("%w%s", cause, in.plugin.debug.backtrace(err))
	case cause != nil:
		err = cause
	case err != nil:
		err = in.explain(err)
	}
	if err != nil {
		in.spoilt = true
		in.flushAfter(err)
	}
	return in.stack[0], err
}

// explain names the limit behind a trap, or else shortens wazero's report of it.
func (in *instance) explain(trap error) error {
	negative := func(global string) bool { return int64(in.module.ExportedGlobal(global).Get()) < 0 }
	cause, _, _ := strings.Cut(strings.TrimPrefix(trap.Error(), "wasm error: "), "\nwasm stack trace:\n")
	switch {
	case negative(meter.Stack), cause == "stack overflow":
		return in.plugin.limits.exceeded(ErrStack)
	case negative(meter.Table):
		return in.plugin.limits.exceeded(ErrTable)
	}
	text := "the plugin trapped: " + cause + in.plugin.debug.backtrace(trap)
	if len(in.output.head) > 0 {
		text += "\nit printed: " + guestText(in.output.head)
	}
	return errors.New(text)
}

func (in *instance) instructions() int64 { return int64(in.granted.Get() - in.fuel.Get()) }

// reserve makes the buffer at least n bytes long, and aligned for any payload.
func (in *instance) reserve(ctx context.Context, n int) error {
	if n <= len(in.buffer) {
		return nil
	}
	limits := in.plugin.limits
	if int64(n) >= limits.Memory-record.FrameAlign {
		return limits.exceeded(ErrMemory)
	}
	// Memory never shrinks, so slack keeps slowly rising sizes from leaving many holes. Large
	// buffers get none: their need must be the same on a fresh instance as on any other.
	// Nor does a guest that is restored, as its buffer lasts for one sample.
	const roomy = 1 << 20
	if n < roomy && in.snapshot == nil {
		n += n / 2
	}
	in.buffer = nil
	asked := uint64(n + record.FrameAlign)
	address, err := in.call(ctx, in.allocate, asked)
	if err != nil {
		return err
	}
	buffer, err := in.memory.view(address, asked)
	if err != nil {
		in.spoilt = true
		return fmt.Errorf("bad result of %s: %w", exportBuffer, err)
	}
	in.buffer = buffer[-address%record.FrameAlign:][:n:n]
	return nil
}
