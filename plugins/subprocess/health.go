package subprocess

import (
	"context"
	"time"
)

const (
	idleTime      = 5 * time.Second
	healthTimeout = 5 * time.Second
)

// healthy finds a process that died or froze while idle, so that no sample takes the blame.
func (p *process) healthy() bool {
	select {
	case <-p.child.exited:
		p.broken = true
	default:
		if time.Since(p.lastUsed) > idleTime {
			p.broken = isStopped(p.child.pid()) || p.ping() != nil
		}
	}
	if p.broken && p.pool.life.Err() == nil {
		p.pool.config.Log.Warn("replacing an idle process that no longer answers", "pid", p.child.pid())
	}
	return !p.broken
}

func (p *process) ping() error {
	ctx, cancel := context.WithTimeout(p.pool.life, healthTimeout)
	defer cancel()
	return p.link.ping(ctx)
}
