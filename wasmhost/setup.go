package wasmhost

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// setup is what cedar_setup is told. Steps that differ only in their input share one.
type setup struct {
	operator int
	id       string
	params   record.Sample

	check   sync.Once
	refusal error

	kept     shadowCheck
	isShadow bool // it belongs to another's shadowCheck
}

// checkedSetup runs each distinct set-up once, so that bad parameters and missing assets are
// reported before any data is read.
func (p *Plugin) checkedSetup(operator int, cfg op.Config) (*setup, error) {
	params, err := paramsSample(p.specs[operator].Params, cfg.Params)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%d %q %s", operator, cfg.ID, record.Marshal(params))
	stored, _ := p.setups.LoadOrStore(key, &setup{operator: operator, id: cfg.ID, params: params})
	s := stored.(*setup)
	s.check.Do(func() {
		ctx := context.Background() // Bind has no context; the time limit bounds the call.
		var in *instance
		if in, s.refusal = p.acquire(ctx, s, false); s.refusal == nil {
			s.refusal = in.setUp(ctx, s)
			p.release(in)
		}
	})
	return s, s.refusal
}

// setUp calls cedar_setup, unless the instance has had this set-up.
func (in *instance) setUp(ctx context.Context, s *setup) error {
	if _, ok := in.steps[s]; ok {
		return nil
	}
	entries := []record.Entry{{Sample: s.params.Share()}}
	if err := in.reserve(ctx, record.FrameSize(entries)); err != nil {
		return err
	}
	free := arena{in.buffer, record.TableSize(entries)}
	for i := range entries[0].Fields {
		free.bring(&entries[0].Fields[i].Value, &in.memory)
	}
	record.AppendTable(in.buffer[:0], entries, in.memory.addressOf)

	call, number := &setupCall{setup: s}, uint32(len(in.steps))
	in.seed(0, s.id)
	in.caller = call
	_, err := in.call(ctx, in.module.ExportedFunction(exportSetup), uint64(number), uint64(s.operator), op.Salt(s.id), in.memory.addressOf(in.buffer))
	in.caller = nil
	if err = errors.Join(call.refusal, err); err != nil {
		in.spoilt = true // Its count of steps is in doubt.
		return fmt.Errorf("set-up failed: %w", err)
	}
	in.steps[s] = number
	return nil
}

type setupCall struct {
	*setup
	refusal error
}

func (c *setupCall) stepID() string { return c.id }

func (c *setupCall) fail(_ uint32, err error) error {
	c.refusal = err
	return nil
}

func (c *setupCall) reply([]byte) (int32, error) {
	return -1, fmt.Errorf("bad call of reply: %w", errOutOfTurn)
}
