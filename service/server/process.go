package server

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/fair"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/server/tenant"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const (
	// startInterval bounds what a tenant costs the server by crashing its process over and over.
	startInterval = 250 * time.Millisecond
	// processPatience is how long a process may take over an answer that needs no work. It may be
	// paused for being ahead of its share.
	processPatience = 30 * time.Second
	// exitPatience is how long after closing a session a process that is dying may take to be gone.
	exitPatience = 2 * time.Second
)

var errStuck = wire.Errorf(wire.Crashed, "the tenant's process stopped answering, and was ended")

// process is a tenant's process, and its place among the others.
type process struct {
	*tenant.Process
	share  fair.Share
	memory int64          // its quota, which it planned by
	config *config.Tenant // the last that it was given
	// hasInstalled means that it may run subprocess plugins, whose memory it cannot measure.
	hasInstalled bool
	// life ends once the process has, or has been told to, with the cause that its jobs are given.
	life context.Context
	end  context.CancelCauseFunc

	cacheBytes atomic.Int64 // as last reported

	// Under the account's lock:
	users     int
	idleSince time.Time
	outdated  bool // it takes no new job
}

func (a *account) spec(t *config.Tenant) tenant.Spec {
	s, cache := a.server, int64(t.Quota.Cache)
	if cache == 0 {
		cache = 1 // Nothing fits, whereas 0 would be automatic.
	}
	return tenant.Spec{
		Name: a.name, Generation: a.owner.Generation, Weight: int(t.Weight), Grants: t.Grants, Dir: s.state.caches(a.name), Uploads: s.state.uploads(a.name),
		Memory: int64(t.Quota.Memory), Cache: max(cache, 0), Disk: int64(t.Quota.Disk),
		Lenient: s.options.Lenient, Log: slog.New(rateLimitedHandler{s.audit.both.Handler(), &a.logRation}).With("tenant", a.name),
	}
}

func limitsOf(t *config.Tenant) fair.Limits {
	return fair.Limits{Weight: int(t.Weight), Memory: int64(t.Quota.Memory), Tasks: int(t.Quota.Threads)}
}

// exclusively runs f while no process of the tenant is being started or reconfigured, unless ctx ends first.
func (a *account) exclusively(ctx context.Context, f func()) {
	select {
	case a.starting <- struct{}{}:
		defer func() { <-a.starting }()
		f()
	case <-ctx.Done():
	}
}

// acquire returns the process that takes new jobs, and starts it if need be. The caller must leave it.
func (a *account) acquire(ctx context.Context) (p *process, err error) {
	a.exclusively(ctx, func() {
		a.configure()
		if p = a.join(); p == nil {
			p, err = a.start(ctx)
		}
	})
	if p == nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return p, err
}

func (a *account) join() *process {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.processes {
		if !p.outdated && p.life.Err() == nil {
			p.users++
			return p
		}
	}
	return nil
}

func (a *account) leave(p *process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.users--
	p.idleSince = time.Now()
}

func (a *account) start(ctx context.Context) (*process, error) {
	time.Sleep(time.Until(a.lastStart.Add(startInterval)))
	a.lastStart = time.Now()
	t, err := a.tenant()
	if err != nil {
		return nil, err
	}
	p, spec := &process{users: 1, memory: int64(t.Quota.Memory), config: t, hasInstalled: len(t.Plugins) > 0}, a.spec(t)
	spec.Started = func(pid int) (err error) {
		p.share, err = a.server.scheduler.Add(a.name, pid, limitsOf(t))
		return err
	}
	spec.Joined = func(pid int) error { return p.share.Join(pid) }
	if _, err = a.uploads(t); err == nil {
		starting, stop := context.WithTimeout(ctx, processPatience)
		defer stop()
		p.Process, err = tenant.Start(starting, spec)
	}
	if err != nil {
		if p.share != nil {
			p.share.Close()
			if quota := p.share.Exceeded(); quota != nil {
				return nil, wire.Errorf(wire.Crashed, "%v", quota)
			}
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		// The cause may name the server's own files.
		a.server.log.Error("process failed to start", "tenant", a.name, "error", err)
		return nil, wire.Errorf(wire.Crashed, "the server could not start the tenant's process; its log says why")
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	a.mu.Lock()
	a.processes, a.starts = append(a.processes, p), a.starts+1
	a.mu.Unlock()
	a.server.log.Info("process started", "tenant", a.name, "pid", p.Pid())
	a.server.tasks.Go(func() { a.attend(p) })
	return p, nil
}

// attend keeps the reports of a process's jobs fresh, and clears up after it.
func (a *account) attend(p *process) {
	a.server.tasks.Go(func() { a.follow(p) })
	select {
	case <-p.life.Done():
		p.Stop()
	case <-p.Done():
	}
	<-p.Done()
	p.share.Close()
	cause := p.Err().Error()
	quota, overQuota := errors.AsType[*fair.QuotaError](p.share.Exceeded())
	if overQuota {
		cause = quota.Error()
		if plugins := p.PluginMemory(); quota.Quota == "memory" && plugins != "" {
			cause += ". Its plugins held: " + clip(plugins)
			if p.hasInstalled {
				cause += ". An installed plugin may have held much more, in a process of its own"
			}
		}
	}
	a.mu.Lock()
	a.processes = slices.DeleteFunc(a.processes, func(other *process) bool { return other == p })
	a.pastCPU += p.share.Usage().CPU
	if overQuota {
		a.refusals[quota.Quota]++
	}
	a.mu.Unlock()
	p.end(wire.Errorf(wire.Crashed, "%s", cause))
	if why := context.Cause(p.life); why == errRetired {
		a.server.log.Info("process retired", "tenant", a.name, "pid", p.Pid())
	} else {
		a.server.audit.alert("process ended", "tenant", a.name, "pid", p.Pid(), "error", why, "exit", p.Err())
	}
}

// kill does not wait.
func (p *process) kill(cause error) { p.end(cause) }

// whyClosed explains a session that the process ended.
func (p *process) whyClosed(ctx context.Context) error {
	select {
	case <-p.life.Done():
		return context.Cause(p.life)
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(exitPatience):
		return wire.Errorf(wire.Crashed, "%v", errTenantClosed)
	}
}
