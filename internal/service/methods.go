package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/service/callback"
	"github.com/cedar-engine/cedar-engine/internal/service/protocol"
)

var errNotOpen = errors.New("no pipeline is open")

type method func(ctx context.Context, arguments json.RawMessage) (any, error)

func (s *session) method(name string) (m method, needsPipeline bool) {
	switch name {
	case "describe":
		return typed(s.describe), false
	case "open":
		return typed(s.open), false
	case "merge":
		return typed(merge), false
	case "make_keys":
		return plain(makeKeys), false
	case "set_remote":
		return typed(s.setRemote), true
	case "seek":
		return typed(s.seek), true
	case "checkpoint":
		return typed(s.checkpoint), true
	case "save_plan":
		return plain(func() (any, error) { return asText(s.loader.SavePlan()) }), true
	case "restore":
		return typed(s.restore), true
	case "output":
		return typed(s.output), true
	case "stats":
		return typed(s.stats), true
	case "explain":
		return typed(s.explain), true
	case "preview":
		return typed(s.preview), true
	}
	return nil, false
}

func typed[A any](f func(context.Context, A) (any, error)) method {
	return func(ctx context.Context, raw json.RawMessage) (any, error) {
		var arguments A
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&arguments); err != nil {
			return nil, &engine.DocumentError{Err: fmt.Errorf("bad argument: %w", err)}
		}
		return f(ctx, arguments)
	}
}

func plain(f func() (any, error)) method {
	return typed(func(context.Context, struct{}) (any, error) { return f() })
}

// asText passes JSON on as a string, so that no decoder on the way rounds its integers.
func asText(data []byte, err error) (any, error) { return string(data), err }

func (s *session) call(ctx context.Context, body []byte) (protocol.Message, error) {
	c, err := protocol.ParseCall(body)
	if err != nil {
		return protocol.Message{}, err
	}
	run, needsPipeline := s.method(c.Method)
	if run == nil {
		return protocol.Message{}, fmt.Errorf("unknown method %q", c.Method)
	}
	if needsPipeline && s.loader == nil {
		return protocol.Message{}, errNotOpen
	}
	result, err := run(ctx, c.Arguments)
	if err != nil {
		return protocol.Message{}, err
	}
	return protocol.JSON(protocol.Result, result)
}

func (s *session) describe(ctx context.Context, d Document) (any, error) {
	options := engine.Options{Log: s.log}
	doc, err := s.host.admit(ctx, d, nil, &options)
	if err != nil {
		return nil, err
	}
	catalog, closer, err := engine.Catalog(ctx, doc)
	if err != nil {
		return nil, err
	}
	return catalog.Specs(), closer.Close()
}

// OpenArguments are those of the method open.
type OpenArguments struct {
	Document
	Options Options `json:"options"`
	Remote  *Remote `json:"remote,omitempty"`
	// InClient are the plugins that the client runs itself.
	InClient callback.Offers `json:"in_client,omitempty"`
}

// Options are the engine's, as far as a client may set them.
type Options struct {
	Seed          *uint64 `json:"seed,omitempty"`
	Workers       int     `json:"workers"`
	Optimize      string  `json:"optimize"`
	Rank          int     `json:"rank"`
	WorldSize     int     `json:"world_size"`
	LocalRanks    int     `json:"local_ranks"`
	Epochs        int64   `json:"epochs"`
	StepsPerEpoch int64   `json:"steps_per_epoch"`
	Uneven        bool    `json:"uneven"`
	Plan          string  `json:"plan"`
}

func (s *session) open(ctx context.Context, a OpenArguments) (any, error) {
	if s.loader != nil {
		return nil, errors.New("a pipeline is already open")
	}
	if a.Saved {
		s.path = a.Path
	}
	o := a.Options
	options := engine.Options{
		Seed: o.Seed, Workers: o.Workers, Optimize: o.Optimize, Rank: o.Rank, WorldSize: o.WorldSize, LocalRanks: o.LocalRanks,
		Epochs: o.Epochs, StepsPerEpoch: o.StepsPerEpoch, Uneven: o.Uneven, Log: s.log,
	}
	if o.Plan != "" {
		options.Plan = []byte(o.Plan)
	}
	if s.memory != nil {
		options.Allocator = s.memory
	}
	doc, err := s.host.admit(ctx, a.Document, a.InClient, &options)
	if err != nil {
		return nil, err
	}
	standIns, err := s.calls.StandIns(a.InClient)
	if err != nil {
		return nil, err
	}
	if err := s.openLoader(ctx, doc, options, a.Remote, standIns); err != nil {
		return nil, err
	}
	if s.host.Opened != nil {
		s.closing = s.host.Opened(s.loader)
	}
	return struct {
		Position
		Classes []string `json:"classes"`
	}{s.position(), s.loader.Classes()}, nil
}

// Position is the result of seek and restore, and part of that of open.
type Position struct {
	Epoch  int64  `json:"epoch"`
	Batch  int64  `json:"batch"`
	Length *int64 `json:"length"` // null where it is not known
}

func (s *session) position() (p Position) {
	p.Epoch, p.Batch = s.loader.Position()
	if length, known := s.loader.Len(); known {
		p.Length = &length
	}
	return p
}

func (s *session) seek(_ context.Context, a struct{ Epoch int64 }) (any, error) {
	s.loader.SeekEpoch(a.Epoch)
	return s.position(), nil
}

// RestoreArguments are those of the method restore.
type RestoreArguments struct {
	State  string
	Strict bool
}

func (s *session) restore(_ context.Context, a RestoreArguments) (any, error) {
	err := s.loader.Restore([]byte(a.State), a.Strict)
	return s.position(), err
}

func merge(_ context.Context, a struct{ States []string }) (any, error) {
	states := make([][]byte, len(a.States))
	for i, state := range a.States {
		states[i] = []byte(state)
	}
	return asText(engine.MergeCheckpoints(states...))
}

func (s *session) output(ctx context.Context, _ struct{}) (any, error) {
	schema, batchSize, err := s.loader.Output(ctx)
	return map[string]any{"schema": schema, "batch_size": batchSize}, err
}

// Ahead is the argument of checkpoint and stats. They leave out that many of the latest nexts, whose
// replies the client has not handed on.
type Ahead struct {
	Ahead int `json:"ahead"`
}

func (s *session) mark(a Ahead) (core.Mark, error) {
	if a.Ahead == 0 {
		return s.loader.Mark(), nil
	} else if a.Ahead < 0 || a.Ahead > min(s.nexts, len(s.marks)) {
		return core.Mark{}, fmt.Errorf("the client cannot be %d batches ahead", a.Ahead)
	}
	return s.marks[(s.nexts-a.Ahead)%len(s.marks)], nil
}

func (s *session) checkpoint(_ context.Context, a Ahead) (any, error) {
	mark, err := s.mark(a)
	if err != nil {
		return nil, err
	}
	return asText(s.loader.CheckpointAt(mark))
}

// StatsResult is the result of stats.
type StatsResult struct {
	Stats engine.Stats `json:"stats"`
	Text  string       `json:"text"`
}

func (s *session) stats(_ context.Context, a Ahead) (any, error) {
	mark, err := s.mark(a)
	stats := s.loader.Stats()
	stats.Samples, stats.Batches, stats.Skipped = mark.Samples, mark.Batches, mark.Skipped
	return StatsResult{stats, stats.String()}, err
}

func (s *session) explain(ctx context.Context, a ExplainArguments) (any, error) {
	if s.workers != nil {
		s.workers.Wait(ctx)
	}
	return Explain(ctx, s.loader, a)
}

func (s *session) preview(ctx context.Context, a PreviewArguments) (any, error) {
	return Preview(ctx, s.loader, a)
}
