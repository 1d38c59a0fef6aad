package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session"
)

// A checkpoint is fetched after pointEvery, and after pointPerByte for each byte of the last one, so that
// even large states cost a small share of the time.
var pointEvery = 250 * time.Millisecond

const pointPerByte = time.Microsecond

// progress is where the caller stands.
type progress struct {
	session.Position
	// moves counts the batches and ends of epochs that were delivered.
	moves int64
}

func (p *progress) advance(m protocol.Message) (view protocol.BatchView, err error) {
	switch m.Kind {
	case protocol.End:
		p.Epoch, p.Batch = p.Epoch+1, 0
	case protocol.Batch:
		if view, err = protocol.ViewBatch(m.Body); err != nil {
			return view, err
		}
		p.Epoch, p.Batch = view.Epoch, view.Index+1
	default:
		return view, nil
	}
	p.moves++
	return view, nil
}

// resumePoint is a recent checkpoint. A new job restores it, and makes the batches since then again only
// to drop them. The same bytes come out, so no checkpoint is needed for each batch.
type resumePoint struct {
	state  string // empty until a batch is asked for
	at     progress
	totals counts
	// offset turns the present job's counts into totals.
	offset counts

	due     time.Time
	pending *pendingPoint
}

// carriedTo makes a checkpoint of a later position. Its key "replay" has the engine that restores it do what resume does.
func (p resumePoint) carriedTo(at progress) (string, error) {
	if at.moves == p.at.moves {
		return p.state, nil
	}
	var keys map[string]json.RawMessage
	if json.Unmarshal([]byte(p.state), &keys) != nil || keys["epoch"] == nil || keys["batch"] == nil {
		return "", errors.New("the server's checkpoint is malformed")
	}
	keys["replay"] = fmt.Appendf(nil, `{"epoch":%s,"batch":%s}`, keys["epoch"], keys["batch"])
	keys["epoch"], keys["batch"] = fmt.Append(nil, at.Epoch), fmt.Append(nil, at.Batch)
	state, err := json.Marshal(keys)
	return string(state), err
}

type pendingPoint struct {
	at           progress
	state, stats *reply
}

type counts struct{ samples, batches, skipped int64 }

func (c counts) plus(other counts, sign int64) counts {
	return counts{c.samples + sign*other.samples, c.batches + sign*other.batches, c.skipped + sign*other.skipped}
}

func countsOf(r session.StatsResult) counts {
	return counts{r.Stats.Samples, r.Stats.Batches, r.Stats.Skipped}
}

// keepPoint renews the resume point, and never waits. What was delivered must be final.
func (s *serverPipeline) keepPoint(c *connection) {
	s.adoptPoint()
	if p := &s.point; p.pending == nil && (p.state == "" || s.at.moves > p.at.moves) && time.Now().After(p.due) {
		p.pending = &pendingPoint{s.at, c.call("checkpoint", s.ahead.discount()), c.call("stats", s.ahead.discount())}
	}
}

func (s *serverPipeline) adoptPoint() {
	p := &s.point
	if p.pending == nil || !p.pending.stats.arrived() {
		return
	}
	var state string
	var stats session.StatsResult
	// After a failure the older point still serves.
	if ctx := context.Background(); s.conn.result(ctx, p.pending.state, &state) == nil && s.conn.result(ctx, p.pending.stats, &stats) == nil {
		p.state, p.at, p.totals = state, p.pending.at, p.offset.plus(countsOf(stats), 1)
	}
	p.pending, p.due = nil, time.Now().Add(pointEvery+time.Duration(len(p.state))*pointPerByte)
}

// resume brings a job that has just opened to where the caller stands.
func (s *serverPipeline) resume(ctx context.Context) error {
	c, at := s.conn, s.point.at
	s.point.offset = s.point.totals
	if s.point.state != "" {
		if err := c.result(ctx, c.call("restore", session.RestoreArguments{State: s.point.state, Strict: true}), &at.Position); err != nil {
			return err
		}
	}
	for at.moves < s.at.moves {
		s.ahead.fill(c, int(min(s.at.moves-at.moves, maxAhead)))
		r := s.ahead.replies[0]
		if err := c.await(ctx, r); err != nil {
			return err
		}
		if err := failureOf(r.Message); err != nil {
			return err
		}
		if _, err := at.advance(r.Message); err != nil {
			return err
		}
		s.ahead.discard(c, 1)
	}
	if at.Epoch != s.at.Epoch || at.Batch != s.at.Batch {
		return errors.New("cannot resume after the server came back: the pipeline no longer gives the same batches")
	}
	return nil
}

// move runs seek or restore. It takes effect only together with a resume point at its result.
func (s *serverPipeline) move(ctx context.Context, method string, arguments any) error {
	return s.persist(ctx, func(c *connection) error {
		var position session.Opened
		var state string
		var before, after session.StatsResult
		counted, moved := c.call("stats", s.ahead.discount()), c.call(method, arguments)
		err := c.result(ctx, moved, &position)
		if _, refused := errors.AsType[*failure](err); refused {
			return err
		} else if err == nil {
			saved, recounted := c.call("checkpoint", session.Ahead{}), c.call("stats", session.Ahead{})
			err = errors.Join(c.result(ctx, counted, &before), c.result(ctx, saved, &state))
			if err == nil {
				err = c.result(ctx, recounted, &after)
			}
		}
		if err != nil {
			s.drop() // Nobody knows where this job stands.
			return err
		}
		s.ahead.discard(c, len(s.ahead.replies))
		totals := s.point.offset.plus(countsOf(before), 1)
		s.at.Position, s.classes = position.Position, position.Classes
		s.point = resumePoint{state: state, at: s.at, totals: totals, offset: totals.plus(countsOf(after), -1), due: time.Now().Add(pointEvery)}
		return nil
	})
}
