package client

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/subprocess"
	"github.com/cedar-engine/cedar-engine/service/internal/callback"
	"github.com/cedar-engine/cedar-engine/service/session"
)

const batchStep = "batch"

// ownSteps are the steps of a document's commands, Python callables among them, which no server runs.
type ownSteps struct {
	offers  callback.Offers
	bound   callback.Steps
	plugins []*subprocess.Plugin
	turns   chan struct{} // bounds the asks that are worked on at once
}

func loadOwnSteps(ctx context.Context, doc *pipeline.Document, options session.Options, log *slog.Logger) (*ownSteps, error) {
	if err := checkSource(doc); err != nil {
		return nil, err
	}
	// The document's tuning is for the server.
	setup, err := core.Prepare(&pipeline.Document{Dir: doc.Dir}, core.Options{
		Workers: options.Workers, WorldSize: max(options.WorldSize, 1), LocalRanks: options.LocalRanks, Log: log,
	})
	if err != nil {
		return nil, err
	}
	s := &ownSteps{offers: callback.Offers{}, bound: callback.Steps{}, turns: make(chan struct{}, setup.Workers())}
	for _, p := range doc.Plugins {
		if p.Command == nil {
			continue
		}
		if err := s.load(ctx, doc, p, setup); err != nil {
			s.close()
			if _, placed := errors.AsType[*pipeline.Error](err); !placed && ctx.Err() == nil {
				err = p.Pos.Errorf("plugin %s: %w", p.Name, err)
			}
			return nil, err
		}
	}
	return s, nil
}

func (s *ownSteps) load(ctx context.Context, doc *pipeline.Document, p pipeline.Plugin, setup *core.Setup) error {
	if s.offers[p.Name] = nil; !slices.ContainsFunc(doc.AllSteps(), func(step *pipeline.Step) bool { return pluginOf(step) == p.Name }) {
		return nil
	}
	settings, err := p.Settings(subprocess.Settings())
	if err != nil {
		return err
	}
	plugin, err := subprocess.Load(ctx, subprocess.Config{Name: p.Name, Command: p.Command, Workers: setup.Workers(), Settings: settings, Env: setup.Env()})
	if err != nil {
		return err
	}
	s.plugins = append(s.plugins, plugin)
	for _, operator := range plugin.Provider().Operators {
		offer := callback.Offer{Spec: operator.Spec, Code: operator.Code, Libraries: operator.Libraries, Assets: map[string]string{}}
		// The server checks the types, which only it knows.
		cfg := op.Config{In: record.Schema{Open: true}, Env: setup.Env()}
		for _, step := range doc.AllSteps() {
			if cfg.Batched = cfg.Batched || step.Op == batchStep; step.Op != p.Name+"."+operator.Spec.Name {
				continue
			}
			cfg.ID, cfg.Field, cfg.Fields = step.ID, step.Field, step.Fields
			var bound *op.Step
			if cfg.Params, err = step.Args.Params(operator.Spec.InPipeline().Params); err == nil {
				cfg.Params = operator.Spec.OwnParams(cfg.Params)
				bound, err = operator.Bind(cfg)
			}
			if err != nil {
				return step.Wrap(err)
			}
			s.bound[step.ID], offer.Assets[step.ID] = withMembers(operator, cfg, bound), bound.Assets
		}
		s.offers[p.Name] = append(s.offers[p.Name], offer)
	}
	return nil
}

// withMembers binds a step once more if the server says that its samples have members.
func withMembers(operator op.Operator, cfg op.Config, bound *op.Step) func(map[string]record.Member) (*op.Step, error) {
	var once sync.Once
	var err error
	return func(members map[string]record.Member) (*op.Step, error) {
		once.Do(func() {
			if len(members) > 0 {
				cfg.In.Former = members
				bound, err = operator.Bind(cfg)
			}
		})
		return bound, err
	}
}

func (s *ownSteps) answer(ctx context.Context, ask []byte) []byte {
	s.turns <- struct{}{}
	defer func() { <-s.turns }()
	return s.bound.Answer(ctx, ask)
}

func (s *ownSteps) close() {
	for _, plugin := range s.plugins {
		plugin.Close()
	}
}

func pluginOf(step *pipeline.Step) string {
	if plugin, _, ok := strings.Cut(step.Op, "."); ok {
		return plugin
	}
	return ""
}

// checkSource refuses a command's source, whose every sample would have to be sent to the server.
func checkSource(doc *pipeline.Document) error {
	if slices.ContainsFunc(doc.Plugins, func(p pipeline.Plugin) bool { return p.Command != nil && p.Name == pluginOf(&doc.Source) }) {
		return doc.Source.Pos.Errorf("the source %s cannot run on a server, which runs no Python or other command of yours and reads the data itself. "+
			"Use a built-in source, or leave the server out", doc.Source.Op)
	}
	return nil
}
