package server

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/service/server/internal/status"
	"github.com/cedar-engine/cedar-engine/service/server/tenant"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const (
	// keptEnded is for each kind of ending.
	keptEnded, keptCancelled = 8, 1024
	// slotPatience covers a client that closes one pipeline and opens the next, whose call may arrive first.
	slotPatience = 300 * time.Millisecond
)

// job is one session of a client. One that resumes is a new job.
type job struct {
	id, tenant string
	end        context.CancelCauseFunc
	gone       chan struct{} // closed once it counts against no quota
	traffic    traffic
	closes     bool // as in its wire.Request

	mu      sync.Mutex
	shown   status.Job
	process *process // nil until it has one
}

// ending is a kind of ended job.
type ending struct{ failed, wanted bool }

var errDisconnected = errors.New("its client went away without closing it: it was killed, or lost its connection")

// abandoned marks the ending of a job whose client is gone or reads nothing.
type abandoned struct{ error }

func (a abandoned) Unwrap() error { return a.error }

// Run admits a job and relays it to the tenant's process.
func (c *call) Run(ctx context.Context, request wire.Request, accept func(id string) (*wire.Session, error)) (err error) {
	if err := c.supersede(ctx, request.Resumes); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	j := &job{id: strings.ToLower(rand.Text()[:12]), tenant: c.name, end: end, gone: make(chan struct{}), closes: request.Closes}
	j.shown = status.Job{ID: j.id, Name: clip(request.Name), State: "running", Started: time.Now()}
	if err := c.admit(j); err != nil {
		return err
	}
	c.server.audit.record("job started", append(c.who(), "job", j.id, "name", j.shown.Name, "resumes", clip(request.Resumes))...)
	err = c.host(ctx, j, accept)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	c.release(j, err)
	if a, ok := errors.AsType[abandoned](err); ok {
		return a.error
	}
	return err
}

// supersede ends a job that its client has lost, since the server may not yet know that it has.
func (a *account) supersede(ctx context.Context, id string) error {
	if lost := a.find(id); lost != nil {
		if err := lost.stop(ctx, abandoned{wire.Errorf(wire.Cancelled, "job %s was resumed by another connection", id)}); err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.Contains(a.cancelled, id) {
		return wire.Errorf(wire.Cancelled, "job %s was cancelled", id)
	}
	return nil
}

func (c *call) admit(j *job) error {
	for deadline := time.Now().Add(slotPatience); ; time.Sleep(slotPatience / 30) {
		t, err := c.tenant()
		if err != nil {
			return err
		}
		c.mu.Lock()
		draining, hasRoom := c.server.draining.Load(), len(c.jobs) < int(t.Quota.Pipelines)
		if hasRoom && !draining {
			c.jobs = append(c.jobs, j)
		}
		c.mu.Unlock()
		switch {
		case draining:
			return errDraining
		case hasRoom:
			return nil
		case time.Now().After(deadline):
			return c.refuse("pipelines", wire.Errorf(wire.Refused, "the tenant %s is at its quota of %d concurrent pipelines: "+
				"close one, end one with `cedar-engine jobs cancel`, or ask the operator to raise quota.pipelines", c.name, t.Quota.Pipelines))
		}
	}
}

func (c *call) host(ctx context.Context, j *job, accept func(id string) (*wire.Session, error)) error {
	p, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.leave(p)
	session, err := accept(j.id)
	if err != nil {
		return err
	}
	j.mu.Lock()
	j.process, j.shown.SharedMemory = p, session.Memory != nil
	j.mu.Unlock()
	conn, err := p.Attach(tenant.Job{ID: j.id, Memory: session.Memory})
	if err != nil {
		return p.whyClosed(ctx)
	}
	err = j.traffic.relay(ctx, session, conn, c.server.config().Limits.Message)
	go func() {
		defer conn.Close()
		_, _ = p.report([]*job{j}, lastReportPatience)
	}()
	if err == errTenantClosed {
		return p.whyClosed(ctx)
	}
	return err
}

func (c *call) release(j *job, cause error) {
	state, details := stateAfter(cause), []any{"tenant", c.name, "job", j.id}
	if failure := j.traffic.failure.Load(); state == "done" && failure != nil {
		state, cause = "failed", errors.New(*failure)
	} else if state == "done" && j.closes && !j.traffic.closed.Load() {
		state, cause = "disconnected", errDisconnected
	}
	j.mu.Lock()
	j.shown.State, j.shown.Ended, j.process = state, time.Now(), nil
	details = append(details, "state", state, "seconds", time.Since(j.shown.Started).Seconds(), "batches", j.traffic.batches.Load())
	if state != "done" {
		j.shown.Error = cause.Error()
		details = append(details, "error", clip(cause.Error()))
	}
	j.mu.Unlock()
	c.server.audit.record("job ended", details...)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.jobs = slices.DeleteFunc(c.jobs, func(other *job) bool { return other == j })
	// A call such as explain asks for no batch. It is listed only if it goes wrong, and pushes out only its like.
	if kind := (ending{state == "failed", j.traffic.wanted.Load()}); kind.wanted || state != "done" {
		c.ended[kind] = keepLast(append(c.ended[kind], j), keptEnded)
	}
	if state == "cancelled" {
		c.cancelled = keepLast(append(c.cancelled, j.id), keptCancelled)
	}
	close(j.gone)
}

func stateAfter(cause error) string {
	if _, ok := errors.AsType[abandoned](cause); ok {
		return "released"
	}
	if cause == nil || cause == context.Canceled {
		return "done"
	}
	switch wire.ReasonOf(cause) {
	case wire.Cancelled, wire.Unauthenticated:
		return "cancelled"
	case wire.Unavailable:
		return "interrupted"
	}
	return "failed"
}

func keepLast[T any](list []T, n int) []T { return slices.Delete(list, 0, max(0, len(list)-n)) }

// stop ends the job and waits until its slot is free.
func (j *job) stop(ctx context.Context, cause error) error {
	j.end(cause)
	select {
	case <-j.gone:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
