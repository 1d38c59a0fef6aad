package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const (
	// firstPatience is for a server that never answered, whose address is more likely to be wrong.
	firstPatience = 2 * time.Second
	// maxCrashes is how often the tenant's process may die while this job delivers nothing.
	maxCrashes = 5
	// A job that lasted for steadyAfter has ended the outage before it.
	steadyAfter  = 10 * time.Second
	longestPause = time.Second
)

// firstPause doubles with each attempt. Tests shorten it.
var firstPause = 50 * time.Millisecond

// persist runs exchange on a job that stands where the caller does. If the job is lost, it does so
// again on a new one. Any error but a wire.Error ends only this call.
func (s *serverPipeline) persist(ctx context.Context, exchange func(*connection) error) error {
	var outage time.Time
	for pause := firstPause; s.gaveUp == nil; pause = min(2*pause, longestPause) {
		var err error
		began, previous := time.Now(), s.lastJob
		if s.conn == nil {
			if err = s.connect(ctx); err != nil {
				s.drop()
			}
		}
		if s.conn != nil {
			err = exchange(s.conn)
		}
		lost, ok := errors.AsType[*wire.Error](err)
		if !ok {
			return err
		}
		s.drop()
		first := outage.IsZero() || s.lastJob != previous && time.Since(began) > steadyAfter
		if first {
			outage = time.Now()
		}
		if err := s.judge(lost, time.Since(outage)); err != nil {
			s.gaveUp = s.named(err)
			break
		}
		if first && s.answered {
			s.Log.Warn(fmt.Sprintf("%v; reconnecting for up to %v", s.named(lost), s.Patience))
		}
		// Jobs that die together come back apart, so that the one at fault is the one that gives up.
		select {
		case <-time.After(pause/2 + rand.N(pause<<s.crashes)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.gaveUp
}

// judge returns the reason to give up, if there is one.
func (s *serverPipeline) judge(lost *wire.Error, outage time.Duration) error {
	switch lost.Reason {
	case wire.Crashed:
		if s.crashes++; s.crashes >= maxCrashes {
			return fmt.Errorf("the tenant's process died %d times while this job delivered nothing, so the job probably kills it: %w", s.crashes, lost)
		}
		return nil
	case wire.Unavailable:
		if s.answered = s.answered || !lost.Unreachable; !s.answered && outage >= min(firstPatience, s.Patience) {
			return fmt.Errorf("cannot connect; check the address, and for TLS the variable CEDAR_CA: %w", lost)
		}
		if outage >= s.Patience {
			return fmt.Errorf("it did not come back within %v, which CEDAR_RECONNECT sets: %w", s.Patience, lost)
		}
		return nil
	case wire.Unauthenticated:
		return fmt.Errorf("the token in CEDAR_TOKEN was refused: %w", lost)
	}
	return lost
}

// connect starts a job, and brings it to where the caller stands.
func (s *serverPipeline) connect(ctx context.Context) error {
	// A server that restarts may have lost the files.
	if len(s.files.Manifest.Files()) > 0 {
		if err := s.server.Upload(ctx, s.files.Send); err != nil {
			return err
		}
	}
	if err := s.startJob(ctx); err != nil {
		return err
	}
	if s.describes {
		return s.conn.result(ctx, s.conn.call("describe", session.DescribeArguments{Document: s.open.Document, InClient: s.open.InClient}), &s.opened)
	}
	if s.point.state != "" {
		s.open.Options.Revisions = core.RevisionsOf([]byte(s.point.state))
	}
	var opened json.RawMessage
	err := s.conn.result(ctx, s.conn.call("open", s.open), &opened)
	if err == nil && !s.conn.job.Shared {
		err = s.measureTrip(ctx)
	}
	if s.opened == nil {
		if err != nil {
			return err
		}
		var result session.Opened
		err = json.Unmarshal(opened, &result)
		s.opened, s.at.Position, s.open.Options.Revisions = opened, result.Position, result.Revisions
		return err
	}
	if err == nil {
		err = s.resume(ctx)
	}
	if _, refused := errors.AsType[*failure](err); refused {
		return fmt.Errorf("cannot resume after the server came back: %w", err)
	} else if err == nil {
		s.Log.Info(fmt.Sprintf("resumed on the server at epoch %d, batch %d", s.at.Epoch, s.at.Batch))
	}
	return err
}

func (s *serverPipeline) startJob(ctx context.Context) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, end)
	window := s.memory.nextWindow()
	offered := window
	if s.Frames {
		offered = nil
	}
	job, err := s.server.Start(life, wire.Request{Name: filepath.Base(s.open.Path), Resumes: s.lastJob, Closes: true}, offered)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		end()
		window.Close()
		return err
	}
	c := &connection{job: job, end: end, log: s.Log, answer: s.steps.answer, lost: make(chan struct{}), owed: make(chan *reply, 4*protocol.MaxRequests)}
	transport := "as frames"
	if job.Shared {
		transport = "in shared memory"
		window.Close()
	} else if window != nil {
		c.frameReceiver = &frameReceiver{protocol.BatchEncoder{Memory: arena.New(window)}}
	}
	s.conn, s.answered, s.lastJob = c, true, job.ID
	s.memory.lender(c.release)
	go c.read(life)
	s.Log.Debug(fmt.Sprintf("job %s on %s, with batches %s", job.ID, s.Address, transport))
	return nil
}

// measureTrip times a call that costs the engine nothing.
func (s *serverPipeline) measureTrip(ctx context.Context) error {
	began := time.Now()
	err := s.conn.await(ctx, s.conn.call("stats", session.Ahead{}))
	s.trip = time.Since(began)
	return err
}

// drop ends the job, and forgets what it had sent ahead.
func (s *serverPipeline) drop() {
	if s.conn == nil {
		return
	}
	s.adoptPoint()
	if !s.orphaned {
		s.conn.closeWrite()
	}
	s.conn.end()
	<-s.conn.lost
	s.memory.abandon()
	s.conn, s.ahead.replies, s.point.pending = nil, nil, nil
}
