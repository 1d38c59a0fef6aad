package subprocess

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// kernel runs steps in one round trip.
type kernel struct {
	pool  *pool
	steps []step
	// send and reply name the fields that travel each way. Nil means all of them.
	send, reply []string
	// promised names those of reply that are not optional.
	promised []string
	// filters means that a sample may be missing from the reply.
	filters bool
	// withTargets means that a sample with targets travels whole, and that the reply may change any field.
	withTargets bool
}

func newKernel(pool *pool, steps ...step) *kernel {
	k := &kernel{pool: pool, steps: steps, send: []string{}, reply: []string{}}
	for _, s := range steps {
		k.send = addFields(k.send, s, s.spec.Reads, s.spec.Opaque || s.replacesSample())
		k.reply = addFields(k.reply, s, s.spec.Writes, s.replacesSample())
		for _, port := range s.spec.Writes {
			if !port.Optional {
				k.promised = append(k.promised, s.field(port))
			}
		}
		k.filters = k.filters || s.spec.Kind == op.Filter
		k.withTargets = k.withTargets || s.spec.WithTargets
	}
	return k
}

func addFields(names []string, s step, ports []op.Port, all bool) []string {
	if all || names == nil {
		return nil
	}
	for _, port := range ports {
		if name := s.field(port); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (k *kernel) Run(ctx context.Context, c *op.Chunk) error {
	items := slices.Collect(c.Live())
	if len(items) == 0 {
		return nil
	}
	err := k.pool.callOrRetry(ctx, k.pool.suspects.take(k.steps, items), func(p *process, claim *claim) error {
		run := &pluginrpc.Run{Reply: k.reply}
		for _, s := range k.steps {
			if _, err := p.setUp(s.setup); err != nil {
				return err
			}
			run.Steps = append(run.Steps, s.setup.Step)
		}
		err := claim.use(func() (err error) {
			run.Size, err = k.writeRequest(p, items)
			return err
		})
		if err != nil {
			return err
		}
		response, err := p.ask(pluginrpc.Request{Run: run})
		if err != nil {
			return err
		}
		return claim.use(func() error {
			if err := k.readReply(p, response, c, items); err != nil {
				return p.malformed(err)
			}
			p.charge(&p.shared, max(p.shared, int64(response.End)))
			return nil
		})
	})
	if op.IsTransient(err) && err != errNotTried {
		k.pool.suspects.add(k.steps, items)
	}
	return err
}

func (k *kernel) writeRequest(p *process, items []*op.Item) (size int, err error) {
	p.entries = slices.Grow(p.entries[:0], len(items))[:len(items)]
	for i, it := range items {
		fields := p.entries[i].Fields[:0]
		whole := k.send == nil || k.withTargets && targets.Annotated(&it.Sample)
		for _, f := range it.Fields {
			if whole || slices.Contains(k.send, f.Name) {
				fields = append(fields, f)
			}
		}
		p.entries[i] = record.Entry{Sample: record.Sample{Key: it.Key, Seed: it.Seed, Fields: fields}, Origin: uint32(i)}
	}
	defer func() {
		for i := range p.entries {
			clear(p.entries[i].Fields) // The chunk's memory is not ours to keep.
		}
	}()
	frame, err := p.memory.Reserve(record.FrameSize(p.entries))
	if err != nil {
		return 0, err
	}
	return record.EncodeFrame(frame, p.entries), nil
}
