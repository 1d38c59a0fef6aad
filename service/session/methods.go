package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/internal/callback"
)

// DescribeArguments are those of the method describe.
type DescribeArguments struct {
	Document
	InClient callback.Offers `json:"in_client,omitempty"`
}

func (s *session) describe(ctx context.Context, a DescribeArguments) (any, error) {
	options := engine.Options{Log: s.log}
	doc, err := s.host.admit(ctx, a.Document, a.InClient, &options)
	if err != nil {
		return nil, err
	}
	standIns, err := s.calls.StandIns(a.InClient)
	if err != nil {
		return nil, err
	}
	catalog, closer, err := engine.Catalog(ctx, doc)
	if err != nil {
		return nil, err
	}
	err = catalog.Add("", standIns)
	return catalog.Specs(), errors.Join(err, closer.Close())
}

// OpenArguments are those of the method open.
type OpenArguments struct {
	Document
	Options Options `json:"options"`
	Remote  *Remote `json:"remote,omitempty"`
	// InClient are the plugins that the client runs itself.
	InClient callback.Offers `json:"in_client,omitempty"`
	Notes    Notes           `json:"notes,omitempty"`
	// ForkServers are the addresses of those that the client has started, by the name of their plugin.
	ForkServers map[string]string `json:"fork_servers,omitempty"`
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
	LeastPadding  bool    `json:"least_padding,omitempty"`
	PackedKeys    bool    `json:"packed_keys,omitempty"`
	Interactive   bool    `json:"interactive,omitempty"`
	Plan          string  `json:"plan"`

	Revisions map[string]string `json:"revisions,omitempty"`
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
		Seed: o.Seed, Workers: o.Workers, Optimize: o.Optimize,
		// The client has found its rank, and this process's variables say nothing of it.
		Rank: o.Rank, WorldSize: cmp.Or(o.WorldSize, 1), LocalRanks: o.LocalRanks,
		Epochs: o.Epochs, StepsPerEpoch: o.StepsPerEpoch, Uneven: o.Uneven, LeastPadding: o.LeastPadding, Log: s.log,
	}
	options.Notes, options.PackedKeys, options.Interactive = a.Notes.load(), o.PackedKeys, o.Interactive
	options.Revisions = o.Revisions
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
	if s.host.RankProcess != 0 { // Only a client on this machine can lend its processes.
		for i, p := range doc.Plugins {
			doc.Plugins[i].ForkServer = a.ForkServers[p.Name]
		}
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
		Opened
		Notes Notes `json:"notes,omitempty"`
	}{s.opened(), a.Notes.changes(options.Notes)}, nil
}

// Opened is the result of open, and of restore, which may go to other commits of the data.
type Opened struct {
	Position
	Classes   []string          `json:"classes"`
	Revisions map[string]string `json:"revisions,omitempty"`
}

func (s *session) opened() Opened {
	return Opened{s.position(), s.loader.Classes(), s.loader.Revisions().All()}
}

// Position is the result of seek, and part of Opened.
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
	return s.opened(), err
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
