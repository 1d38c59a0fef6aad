package wasmhost

import (
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var errClosed = op.Fatal(errors.New("the plugin is closed"))

// acquire returns the instance that was idle for the shortest time, or a new one if there is none
// or if fresh is set.
//
// If the module uses getrandom, an instance serves only one set-up, its owner. What another had drawn would
// stay in its snapshot, and results would depend on which instance a sample got.
func (p *Plugin) acquire(ctx context.Context, owner *setup, fresh bool) (*instance, error) {
	if owner != nil && !p.random && !owner.isShadow {
		owner = nil
	}
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, errClosed
	}
	p.inUse++
	var in *instance
	for i, idle := range slices.Backward(p.idle) {
		if idle.owner == owner {
			in, p.idle = idle, slices.Delete(p.idle, i, i+1)
			break
		}
	}
	p.mu.Unlock()

	if in != nil {
		if !fresh {
			return in, nil
		}
		in.close() // The new one takes its place, so faults do not grow the pool.
	}
	in = &instance{plugin: p, owner: owner}
	if err := in.start(ctx); err != nil {
		in.spoilt = true
		p.release(in)
		return nil, err
	}
	return in, nil
}

func (p *Plugin) release(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse--
	in.used, in.worker = true, nil
	if in.spoilt || p.closed {
		in.close()
	} else {
		p.idle = append(p.idle, in)
	}
	if p.closed && p.inUse == 0 {
		if err := p.closeRuntime(); err != nil {
			p.log.to.Warn("closing a Wasm plugin", "error", err)
		}
	}
}

// Close frees the instances and the compiled code. Calls in progress finish, and free theirs then.
func (p *Plugin) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	for _, in := range p.idle {
		in.close()
	}
	p.idle, p.closed = nil, true
	if p.inUse > 0 {
		return nil
	}
	return p.closeRuntime()
}
