package server

import (
	"context"
	"time"

	"github.com/cedar-engine/cedar-engine/service/wire"
)

var errRetired = wire.Errorf(wire.Unavailable, "the tenant's process was retired")

func (a *account) stopUnused(now time.Time, idle time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.processes {
		if p.users == 0 && (p.outdated || now.Sub(p.idleSince) >= idle) {
			p.kill(errRetired)
		}
	}
}

// retire ends the tenant's processes, once any that is starting has started.
func (a *account) retire() {
	a.exclusively(context.Background(), func() {
		for _, p := range a.liveProcesses() {
			p.kill(errRetired)
		}
	})
}

// configure brings the tenant's processes in line with the configuration. One that cannot follow keeps
// its jobs, with the roots and the memory that they were admitted with. It must run exclusively.
func (a *account) configure() {
	t, _ := a.tenant()
	for _, p := range a.liveProcesses() {
		if p.config == t {
			continue
		}
		p.config = t
		follows := t != nil && p.Update(a.spec(t))
		if t != nil {
			limits := limitsOf(t)
			limits.Memory = p.memory
			if err := p.share.SetLimits(limits); err != nil {
				a.server.log.Warn("cannot change a process's limits", "tenant", a.name, "error", err)
			}
		}
		a.mu.Lock()
		p.outdated = !follows
		a.mu.Unlock()
	}
}
