package wasmhost

import (
	"context"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// pass takes some items through a kernel's steps. Results stay in the guests' memory until the last
// step has replied, and the items are untouched until then, so a pass that fails can be repeated.
type pass struct {
	chunk  *op.Chunk
	steps  kernel // those still to run
	fresh  bool
	drafts []draft

	// request is the running step's samples, and sent the draft behind each.
	request []record.Entry
	sent    []*draft
	decoder record.Decoder
}

var passes = sync.Pool{New: func() any { return new(pass) }}

// runPass returns nil or a *fault.
func runPass(ctx context.Context, c *op.Chunk, steps kernel, items []op.Item, fresh bool) error {
	p := passes.Get().(*pass)
	p.chunk, p.steps, p.fresh, p.drafts = c, steps, fresh, slices.Grow(p.drafts[:0], len(items))
	for i := range items {
		if items[i].Live() {
			d := &p.drafts[:len(p.drafts)+1][len(p.drafts)]
			*d = draft{item: &items[i], fields: d.fields[:0]}
			p.drafts = p.drafts[:len(p.drafts)+1]
		}
	}
	p.gather()
	err := p.resume(ctx)
	p.forget()
	passes.Put(p)
	return err
}

// forget drops the references to the chunk, which a kernel may not keep.
func (p *pass) forget() {
	for i := range p.drafts {
		clear(p.drafts[i].fields)
		p.drafts[i] = draft{fields: p.drafts[i].fields[:0]}
	}
	for _, e := range p.request[:min(len(p.drafts), cap(p.request))] {
		clear(e.Fields)
	}
	p.chunk, p.steps = nil, nil
}

// resume sends the gathered request in a new call, or commits if there is none.
func (p *pass) resume(ctx context.Context) error {
	if len(p.request) == 0 {
		p.commit()
		return nil
	}
	s := p.steps[0]
	in, err := s.plugin.acquire(ctx, s.setup, p.fresh)
	if err != nil {
		return &fault{notTheSamples(err), s, true}
	}
	defer s.plugin.release(in)
	in.worker, _ = p.chunk.Memory.(yielder)
	return (&runCall{pass: p, ctx: ctx, in: in}).run()
}

// notTheSamples marks a failure to start or set up a fresh instance. That worked before and is no
// sample's doing, so it must not be skipped.
func notTheSamples(err error) error {
	if op.IsFatal(err) {
		return err
	}
	return op.Transient(err)
}

// gather makes the request of the first step left. It fails samples that do not fit the step.
func (p *pass) gather() {
	p.request, p.sent = slices.Grow(p.request[:0], len(p.drafts)), p.sent[:0]
	if len(p.steps) == 0 {
		return
	}
	s := p.steps[0]
	for i := range p.drafts {
		d := &p.drafts[i]
		if d.err != nil || d.dropped {
			continue
		}
		n := len(p.request)
		e := &p.request[:n+1][n]
		e.Key, e.Seed, e.Origin, e.Fields = d.item.Key, d.item.Seed, uint32(n), e.Fields[:0]
		if err := d.input(s, &e.Sample); err != nil {
			d.fail(s, err)
			continue
		}
		d.results, d.output = 0, 0
		p.request, p.sent = p.request[:n+1], append(p.sent, d)
	}
}

// commit copies the results out of the guests and into the items.
func (p *pass) commit() {
	for i := range p.drafts {
		d := &p.drafts[i]
		switch it := d.item; {
		case d.err != nil:
			it.Fail(d.failedIn, d.err)
		case d.dropped:
			it.Dropped = true
		case d.children != nil:
			it.Children = d.children
		default:
			if d.replaced {
				it.Fields = it.Fields[:0]
			}
			for j := range d.fields {
				if f := &d.fields[j]; f.written {
					it.Set(f.Name, p.copyOut(it, &f.Field))
				}
			}
		}
	}
}

func (p *pass) copyOut(it *op.Item, f *record.Field) record.Value {
	v := &f.Value
	if v.Kind != record.Tensor {
		return v.CloneWith(p.chunk.Alloc)
	}
	var out record.Value
	if old := it.Get(f.Name); old != nil && !old.Shared && old.DType == v.DType && len(old.Data) == len(v.Data) {
		// With no place in a batch to go to, the input's buffer is the one that is in the CPU's cache.
		out = *v
		if out.Data = p.slot(it, f); out.Data == nil {
			out.Data = old.Data
		}
	} else {
		out = p.chunk.Output(it, f.Name, v.DType, v.Role, v.Shape)
	}
	copy(out.Data, v.Data)
	return out
}

func (p *pass) slot(it *op.Item, f *record.Field) []byte {
	if p.chunk.Memory == nil {
		return nil
	}
	return p.chunk.Memory.Slot(it, f.Name, f.Value.DType, f.Value.Shape)
}
