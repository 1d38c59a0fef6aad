package session

import (
	"context"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session/internal/fetch"
)

// The methods in this file serve the drop-in DataLoader, whose sampler names the files of each batch.

func fetching[A any](s *session, f func(context.Context, A) (any, error)) method {
	return typed(func(ctx context.Context, arguments A) (any, error) {
		if s.fetches == nil {
			return nil, errors.New("fetch_join must come first")
		}
		return f(ctx, arguments)
	})
}

type joinArguments struct {
	Group string `json:"group"`
	// Owner is set by the trainer, whose workers then join the same group.
	Owner *Options `json:"owner"`
}

func (s *session) fetchJoin(_ context.Context, a joinArguments) (_ any, err error) {
	if s.host.fetchers == nil || s.fetches != nil || s.loader != nil {
		return nil, errors.New("this session cannot fetch files")
	}
	s.memory.Eager = true // A batch's way to the trainer, through a worker, is too long to wait for.
	if a.Owner == nil {
		s.fetches, err = s.host.fetchers.Join(a.Group, s.memory)
	} else {
		s.fetches, err = s.host.fetchers.Start(a.Group, s.memory, s.opener(*a.Owner))
	}
	return nil, err
}

func (s *session) opener(o Options) fetch.Opener {
	return func(ctx context.Context, text string, source op.Provider) (*engine.Loader, func(), error) {
		options := engine.Options{Rank: o.Rank, WorldSize: o.WorldSize, LocalRanks: o.LocalRanks, Uneven: true, Log: s.log}
		doc, err := s.host.admit(ctx, Document{Text: text, Path: "DataLoader"}, nil, &options)
		if err != nil {
			return nil, nil, err
		}
		doc.MaxSkipFraction = 1 // What fails is the client's to load.
		loader, err := engine.Open(ctx, doc, options, source)
		if err != nil {
			return nil, nil, err
		}
		return loader, s.host.Opened(loader), nil
	}
}

func (s *session) fetchPrepare(ctx context.Context, a struct{ Pipelines []string }) (any, error) {
	return nil, s.fetches.Prepare(ctx, a.Pipelines)
}

func (s *session) fetchSubmit(ctx context.Context, request fetch.Request) (any, error) {
	return s.fetches.Submit(ctx, request)
}

func (s *session) fetchWait(ctx context.Context, a struct{ Ticket int64 }) (any, error) {
	return s.fetches.Wait(ctx, a.Ticket)
}

func (s *session) fetchTake(ctx context.Context, a struct{ Ticket int64 }) (any, error) {
	reply := protocol.Message{Kind: protocol.Batch}
	err := s.fetches.Take(ctx, a.Ticket, func(images record.Field) {
		reply.Body = s.batches.Encode([]record.Field{images}, 0, 0, 0)
	})
	return reply, err
}

func (s *session) fetchDrop(_ context.Context, a struct{ Tickets []int64 }) (any, error) {
	s.fetches.Drop(a.Tickets)
	return nil, nil
}

func (s *session) fetchCounts(context.Context, struct{}) (any, error) { return s.fetches.Counts(), nil }
