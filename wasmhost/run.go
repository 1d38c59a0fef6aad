package wasmhost

import (
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// runCall is one call of cedar_run. It lasts for as many of the pass's steps as are this module's.
// Another module's steps run inside its last reply, while its results are still in place.
type runCall struct {
	*pass
	ctx context.Context //nolint:containedctx // The guest's reply resumes the call that it bounds.
	in  *instance

	current   *step
	tableRoom int
	free      arena
	// ended is set once the guest has been told to return, and outcome is then the pass's.
	ended   bool
	outcome error
}

func (c *runCall) run() error {
	in, fresh := c.in, !c.in.used
	c.current = c.steps[0]
	own := c.ownSteps()
	for _, s := range own {
		if err := in.setUp(c.ctx, s.setup); err != nil {
			if fresh && len(c.steps) == 1 {
				err = notTheSamples(err)
			}
			return &fault{err, s, fresh}
		}
	}
	if in.plugin.random && !in.owner.isShadow {
		if err := in.rewind(); err != nil {
			in.spoilt = true
			return &fault{notTheSamples(fmt.Errorf("restoring the plugin: %w", err)), c.current, fresh}
		}
	}
	if in.plugin.random {
		in.seed(c.current.seedOf(&c.request[0]), c.current.id)
	}
	if err := c.reserve(own); err != nil {
		return &fault{err, c.current, fresh}
	}
	c.send()

	before := in.instructions()
	in.caller = c
	_, err := in.call(c.ctx, in.run, uint64(in.steps[c.current.setup]), in.memory.addressOf(in.buffer))
	in.caller = nil
	if end := c.current.streamEnd; end != nil {
		*end = in.random
	}
	if c.ended { // Whatever the guest did afterwards, its results have been taken.
		c.chunk.Instructions += in.instructions() - before
		return c.outcome
	}
	if err == nil {
		in.spoilt, err = true, errors.New(exportRun+" returned before reply told it to")
	}
	return &fault{err, c.current, fresh}
}

func (c *runCall) ownSteps() kernel {
	n := 1
	for n < len(c.steps) && c.steps[n].plugin == c.current.plugin {
		n++
	}
	return c.steps[:n]
}

// reserve sizes the buffer for all the steps, since it cannot grow during the call. If a later
// request turns out larger, as one with lists may, that step gets a call of its own.
func (c *runCall) reserve(own kernel) error {
	const fieldHeader = 24 + 4*record.MaxRank
	later := 0
	for _, s := range own[1:] {
		fields := 0
		for _, port := range s.spec.Reads {
			fields += fieldHeader + len(port.Field)
		}
		later = max(later, fields)
	}
	c.tableRoom = record.TableSize(c.request) + later*len(c.request)
	n := c.tableRoom
	for _, d := range c.sent {
		for i := range d.fields {
			if own.reads(d.fields[i].Name) {
				n += room(&d.fields[i].Value, &c.in.memory)
			}
		}
		for i := range d.item.Fields {
			if f := &d.item.Fields[i]; own.reads(f.Name) && d.get(f.Name) == &f.Value {
				n += room(&f.Value, &c.in.memory)
			}
		}
	}
	err := c.in.reserve(c.ctx, n)
	c.free = arena{c.in.buffer, c.tableRoom}
	return err
}

// send writes the request into the guest, copying only the payloads that are not there yet.
func (c *runCall) send() {
	s := c.current
	for i, d := range c.sent {
		for j := range c.request[i].Fields {
			v := &c.request[i].Fields[j].Value
			c.free.bring(v, &c.in.memory)
			if len(c.steps) > 1 && !absent(v) {
				d.set(s.reads[j], v, false)
			}
		}
	}
	record.AppendTable(c.in.buffer[:0], c.request, c.in.memory.addressOf)
}

func (c *runCall) fitsBuffer() bool {
	n := c.free.used
	for i := range c.request {
		for j := range c.request[i].Fields {
			n += room(&c.request[i].Fields[j].Value, &c.in.memory)
		}
	}
	return n <= len(c.free.buffer) && record.TableSize(c.request) <= c.tableRoom
}

func (c *runCall) stepID() string { return c.current.id }

func (c *runCall) fail(index uint32, err error) error {
	if c.ended {
		return errOutOfTurn
	}
	if int(index) >= len(c.sent) {
		return fmt.Errorf("the request has no sample %d", index)
	}
	c.sent[index].fail(c.current, err)
	return nil
}

func (c *runCall) reply(table []byte) (int32, error) {
	if c.ended {
		return -1, fmt.Errorf("bad call of reply: %w", errOutOfTurn)
	}
	if err := c.absorb(c.current, table, c.in.memory.bytes); err != nil {
		return -1, err
	}
	c.steps = c.steps[1:]
	c.gather()
	in := c.in
	if len(c.request) > 0 && c.steps[0].plugin == in.plugin && c.fitsBuffer() {
		c.current = c.steps[0]
		c.send()
		if !in.deadline.Reset(in.plugin.limits.Time) {
			in.spoilt = true // Its interrupt is on the way.
		}
		return int32(in.steps[c.current.setup]), nil
	}
	c.ended, c.outcome = true, c.resume(c.ctx)
	return -1, nil
}
