package feed

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/cedar-engine/cedar-engine/core/internal/retry"
	"github.com/cedar-engine/cedar-engine/core/op"
)

// fetch loads a segment and finds it a place, and tries again after a fault that may pass.
// It takes over the cursor's Reader.
func (s *Segments) fetch(ctx context.Context, at op.Cursor, pass op.Pass) (kept, *op.Cursor, error) {
	var retries retry.Counter
	for {
		got, next, err := s.attempt(ctx, at, pass)
		switch {
		case err == nil:
			return got, next, nil
		case ctx.Err() != nil:
			return kept{}, nil, op.Fatal(err)
		case !op.IsTransient(err):
			return kept{}, nil, err
		case !retries.Again(ctx, op.SourceStep):
			return kept{}, nil, op.Fatal(fmt.Errorf("%w\nit failed again when retried", err))
		}
		at.Reader = nil
		s.cfg.Retried()
	}
}

func (s *Segments) attempt(ctx context.Context, at op.Cursor, pass op.Pass) (got kept, next *op.Cursor, err error) {
	var reserved int64
	defer func() {
		s.cfg.Budget.Charge(-reserved)
		s.working.Release(min(reserved, s.workingBytes))
		if r := recover(); r != nil {
			err = op.Fatal(fmt.Errorf("panic: %v\n%s", r, debug.Stack()))
		}
	}()
	reserve := func(bytes int64) error {
		if reserved > 0 || bytes <= 0 { // Waiting while holding some could leave all loads stuck.
			return nil
		}
		if err := s.working.Acquire(ctx, min(bytes, s.workingBytes)); err != nil {
			return err
		}
		reserved = bytes
		s.cfg.Budget.Charge(bytes)
		return nil
	}
	pass.Seed, pass.Rank, pass.WorldSize = op.Derive(s.cfg.Seed, uint64(pass.Number)), s.cfg.Rank, s.cfg.WorldSize
	got.data, next, err = s.source.Load(ctx, op.LoadRequest{Cursor: at, Want: s.cfg.Want, Reserve: reserve, Pass: pass})
	if err == nil {
		// The reservation lasts through this, or segments would pile up in front of a slow disk.
		got.place = s.keep(got.data)
	}
	return got, next, err
}
