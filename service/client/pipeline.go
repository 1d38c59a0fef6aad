package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

// serverPipeline is a pipeline on a server. It outlives the jobs that serve it, one after another. Its methods
// are for one goroutine at a time, but for memory's.
type serverPipeline struct {
	Config
	server wire.Client
	open   session.OpenArguments
	// describes means that the session only asks for the document's operators, and opens nothing.
	describes bool
	files     *bundle.Bundle
	steps     *ownSteps
	memory    *memory

	conn     *connection // nil while there is no job
	lastJob  string
	answered bool            // a server has, at least once
	trip     time.Duration   // to the server and back
	opened   json.RawMessage // the first result of open
	classes  []string        // as the last restore gave them
	crashes  int             // since the last batch that was delivered
	gaveUp   error
	// orphaned means that the process which this one relays for has died.
	orphaned bool

	ahead readAhead
	at    progress
	point resumePoint
}

// Describe returns the operators that a document's steps can name on a server.
func Describe(ctx context.Context, config Config, doc session.Document) (specs []op.Spec, err error) {
	s := newServerPipeline(config, session.OpenArguments{Document: doc}, nil)
	s.describes = true
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	defer s.close()
	err = json.Unmarshal(s.opened, &specs)
	return specs, err
}

// newServerPipeline uses file for batches, which may be nil, only for as long as the session lasts.
func newServerPipeline(config Config, open session.OpenArguments, file *os.File) *serverPipeline {
	return &serverPipeline{Config: config, open: open, memory: newMemory(file)}
}

// start gets the first job. If it fails, the session is closed.
func (s *serverPipeline) start(ctx context.Context) (err error) {
	if s.server.Conn, err = s.Keys.Dial(s.Address); err != nil {
		return usage("server: %w", err)
	}
	if err = s.prepare(ctx); err == nil {
		err = s.persist(ctx, func(*connection) error { return nil })
	}
	if err != nil {
		s.close()
	}
	return err
}

// prepare adds to the call of open all that only this machine knows.
func (s *serverPipeline) prepare(ctx context.Context) error {
	doc, err := s.open.Parse()
	if err != nil {
		return err
	}
	if s.open.Pins, err = pins(doc); err != nil {
		return err
	}
	if s.steps, err = loadOwnSteps(ctx, doc, s.open.Options, s.Log); err != nil {
		return err
	}
	if s.files, err = bundle.Gather(ctx, doc, bundle.Options{Log: s.Log}); err != nil {
		return err
	}
	s.files.Manifest.Text = "" // The call has it.
	s.open.InClient, s.open.Options.LocalRanks, s.open.Pinning = s.steps.offers, 0, pipeline.Pinning{Offline: doc.Pinning.Offline}
	// The server starts relative paths at this folder, if it has it.
	if dir, err := filepath.EvalSymlinks(doc.Dir); err == nil {
		s.open.Path = filepath.Join(dir, filepath.Base(doc.Path))
	}
	s.open.Bundle, err = json.Marshal(s.files.Manifest)
	return err
}

// pins applies the lock file, which the server does not have. The server pulls the plugins itself.
func pins(doc *engine.Document) (map[string]string, error) {
	references := map[string]string{}
	for _, p := range doc.Plugins {
		if !registry.IsReference(p.Ref) {
			continue
		}
		reference, _, err := published.Pinned(doc, p)
		if err != nil {
			return nil, p.Pos.Errorf("plugin %s: %w", p.Name, err)
		}
		references[p.Name] = reference
	}
	return references, nil
}

func (s *serverPipeline) close() {
	s.drop()
	s.gaveUp = errors.New("the loader is closed")
	s.server.Conn.Close()
	if s.steps != nil {
		s.steps.close()
	}
}

// call runs a method that leaves the position as it is.
func (s *serverPipeline) call(ctx context.Context, method string, arguments, into any) error {
	return s.persist(ctx, func(c *connection) error { return c.interruptible(ctx, c.call(method, arguments), into) })
}

// checkpoint counts only what was delivered. It answers even once the session has given up on the server.
func (s *serverPipeline) checkpoint(ctx context.Context) (state string, err error) {
	err = s.persist(ctx, func(c *connection) error { return c.result(ctx, c.call("checkpoint", s.ahead.discount()), &state) })
	if s.gaveUp != nil && s.point.state != "" {
		return s.point.carriedTo(s.at)
	}
	return state, err
}

// stats counts what was delivered, over all jobs. The other figures are the present job's.
func (s *serverPipeline) stats(ctx context.Context) (engine.Stats, error) {
	var result session.StatsResult
	if err := s.persist(ctx, func(c *connection) error { return c.result(ctx, c.call("stats", s.ahead.discount()), &result) }); err != nil {
		return engine.Stats{}, err
	}
	total, stats := s.point.offset.plus(countsOf(result), 1), result.Stats
	stats.Samples, stats.Batches, stats.Skipped = total.samples, total.batches, total.skipped
	// Reading ahead makes the engine wait for batches that the trainer does not want yet.
	for i := range stats.Steps {
		stats.Steps[i].WaitSeconds *= s.ahead.waited.Seconds() / max(stats.WaitSeconds, 1e-9)
	}
	stats.WaitSeconds = s.ahead.waited.Seconds()
	return stats, nil
}

func (s *serverPipeline) named(err error) error { return fmt.Errorf("server %s: %w", s.Address, err) }
