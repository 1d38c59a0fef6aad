package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/server/config"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

// account is all that the server holds for one tenant. The operator has one too, for its limits.
type account struct {
	server *Server
	name   string
	// owner is changed only by reloads, and its Generation never.
	owner owner
	// closed says that the tenant was removed, or could not be given a folder of its own.
	closed          atomic.Bool
	rate, logRation bucket
	// openCalls is under the server's lock.
	openCalls int
	// starting holds one value while the tenant's process is being started, or its files cleared.
	starting chan struct{}
	// uploading bounds the manifests that the server holds in memory for the tenant.
	uploading chan struct{}

	mu        sync.Mutex
	jobs      []*job            // running, oldest first
	ended     map[ending][]*job // the last few
	cancelled []string
	refusals  map[string]int64
	processes []*process // all that are alive; those that are outdated only finish their jobs
	starts    int64
	lastStart time.Time
	pastCPU   time.Duration
	store     *bundle.Store
	limits    bundle.Limits // of store
	disk      diskUse
}

func newAccount(s *Server, name string) *account {
	return &account{server: s, name: name, starting: make(chan struct{}, 1), uploading: make(chan struct{}, 4), refusals: map[string]int64{}, ended: map[ending][]*job{}}
}

func (a *account) isOperator() bool { return a.name == "" }

// tenant fails for the operator, and for a tenant that a reload has just removed.
func (a *account) tenant() (*config.Tenant, error) {
	if a.isOperator() {
		return nil, wire.Errorf(wire.Refused, "the operator's token runs no pipelines: use a tenant's")
	}
	switch t := a.server.config().Tenants[a.name]; {
	case t == nil:
		return nil, errRevoked
	case a.closed.Load():
		return nil, wire.Errorf(wire.Refused, "the server has closed this tenant; its log says why")
	default:
		return t, nil
	}
}

func (s *Server) allAccounts() (all []*account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.accounts)) {
		all = append(all, s.accounts[name])
	}
	return all
}

// visible are the accounts whose jobs the caller may see and cancel.
func (c *call) visible() []*account {
	if c.isOperator() {
		return c.server.allAccounts()
	}
	return []*account{c.account}
}

func (a *account) runningJobs() []*job {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.jobs)
}

func (a *account) liveProcesses() []*process {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.processes)
}

// refuse counts a refusal by a quota, and passes it on.
func (c *call) refuse(quota string, err error) error {
	c.mu.Lock()
	c.refusals[quota]++
	c.mu.Unlock()
	c.server.audit.refusal("over quota", append(c.who(), "quota", quota, "error", err)...)
	return err
}

// Jobs lists the running jobs that the caller may see.
func (c *call) Jobs(context.Context) ([]wire.JobInfo, error) {
	list := []wire.JobInfo{}
	for _, a := range c.visible() {
		t := a.snapshot()
		for _, j := range t.Jobs[:t.Pipelines.Used] {
			list = append(list, jobInfo(t, j, c.server.monitor.Load(t, j)))
		}
	}
	return list, nil
}

// Cancel answers for another tenant's job exactly as for one that does not exist.
func (c *call) Cancel(ctx context.Context, id string) error {
	by := "its tenant"
	if c.isOperator() {
		by = "the operator"
	}
	for _, a := range c.visible() {
		if j := a.find(id); j != nil {
			c.server.audit.record("job cancelled", append(c.who(), "job", id)...)
			return j.stop(ctx, wire.Errorf(wire.Cancelled, "job %s was cancelled by %s", id, by))
		}
	}
	c.server.audit.refusal("no such job", append(c.who(), "job", clip(id))...)
	return wire.Errorf(wire.NotFound, "there is no job %q; `cedar-engine jobs list` shows those that run", clip(id))
}

func (a *account) find(id string) *job {
	for _, j := range a.runningJobs() {
		if j.id == id {
			return j
		}
	}
	return nil
}

// releaseUnused ends what has been left idle. It must not block.
func (a *account) releaseUnused(now time.Time) {
	timeouts := a.server.config().Timeouts
	for _, j := range a.runningJobs() {
		if j.traffic.idleFor(now) > timeouts.Abandoned {
			// A trainer that was only busy elsewhere resumes when it next asks for a batch.
			j.end(abandoned{wire.Errorf(wire.Unavailable, "the job was released, since its client read nothing for %v", timeouts.Abandoned)})
		}
	}
	a.stopUnused(now, timeouts.Idle)
	a.watchDisk(now)
}
