package main

import (
	"context"
	"errors"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/runner"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/heaplimit"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/worker"
)

// loader is an open pipeline, in this process or on a server.
type loader interface {
	runner.Loader
	Explain(context.Context, session.ExplainArguments) (string, error)
	SavePlan(context.Context) ([]byte, error)
	Preview(context.Context, session.PreviewArguments) (session.PreviewResult, error)
	Close() error
}

// embedded is a loader in this process.
type embedded struct {
	*engine.Loader
	pool *worker.Pool // nil with no remote workers
}

func openEmbedded(ctx context.Context, doc *engine.Document, options engine.Options, workers []string) (_ loader, err error) {
	e := &embedded{}
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	if len(workers) > 0 {
		if e.pool, err = worker.NewPool(worker.Config{Client: worker.ClientFromEnv(), Patient: options.RemoteOnly, Log: options.Log}); err == nil {
			options.Peers, err = e.pool, e.pool.Set(workers)
		}
		if err != nil {
			return nil, usagef("--remote: %w", err)
		}
	}
	if e.Loader, err = engine.Open(ctx, doc, options); err != nil {
		return nil, err
	}
	heaplimit.Set(e.Loader.Stats().MemoryBudget)
	if e.pool != nil {
		err = e.pool.Start(ctx, e.Loader)
	}
	return e, err
}

func (e *embedded) Release(batch *engine.Batch) { batch.Release() }

func (e *embedded) Checkpoint(context.Context) ([]byte, error) { return e.Loader.Checkpoint() }

func (e *embedded) Restore(_ context.Context, state []byte, strict bool) error {
	return e.Loader.Restore(state, strict)
}

func (e *embedded) Stats(context.Context) (engine.Stats, error) { return e.Loader.Stats(), nil }

func (e *embedded) SavePlan(context.Context) ([]byte, error) { return e.Loader.SavePlan() }

func (e *embedded) Explain(ctx context.Context, a session.ExplainArguments) (string, error) {
	if e.pool != nil {
		e.pool.Wait(ctx) // The plan rests on which workers answer.
	}
	return session.Explain(ctx, e.Loader, a)
}

func (e *embedded) Preview(ctx context.Context, a session.PreviewArguments) (session.PreviewResult, error) {
	return session.Preview(ctx, e.Loader, a)
}

func (e *embedded) Close() (err error) {
	if e.Loader != nil {
		err = e.Loader.Close()
	}
	if e.pool != nil {
		err = errors.Join(err, e.pool.Close())
	}
	return err
}
