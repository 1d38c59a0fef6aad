package wasmhost

import (
	"context"
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var errClosed = op.Fatal(errors.New("the plugin is closed"))

// acquire returns the instance that was idle for the shortest time, or a new one if there is none
// or if fresh is set.
func (p *Plugin) acquire(ctx context.Context, fresh bool) (*instance, error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, errClosed
	}
	p.inUse++
	var in *instance
	if last := len(p.idle) - 1; last >= 0 {
		in, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()

	if in != nil {
		if !fresh {
			return in, nil
		}
		in.close() // The new one takes its place, so faults do not grow the pool.
	}
	in = &instance{plugin: p}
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
