package exec

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/internal/retry"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// serialStep is a lane's instance of a step that sees its samples in order. It has a stream or a unit.
type serialStep struct {
	id     string
	stream op.Streamer
	unit   *unit
	item   [1]op.Item
}

func newSerialSteps(p *program, saved map[string][]record.Sample) ([]serialStep, error) {
	steps := make([]serialStep, len(p.serial))
	for i, n := range p.serial {
		steps[i].id = n.ID
		if n.Kind() != op.Stream {
			steps[i].unit = &newStage(p.plan.Units(p.serial[i:i+1]), false, nil).units[0]
			continue
		}
		steps[i].stream = n.Step.NewStream()
		if state, ok := saved[n.ID]; ok {
			if err := steps[i].stream.Restore(state); err != nil {
				return nil, fmt.Errorf("step %s cannot resume from the checkpoint: %w", n.ID, err)
			}
		}
	}
	return steps, nil
}

// finished reports whether a step wants no more samples.
func (l *lane) finished() bool {
	for i := range l.serial {
		if finite, ok := l.serial[i].stream.(op.Finite); ok && finite.Done() {
			return true
		}
	}
	return false
}

// push takes a sample through the lane's serial steps from the given one on, and into Pending.
func (l *lane) push(j *job, at int, s record.Sample) {
	if at == len(l.serial) {
		l.Pending = append(l.Pending, s)
		return
	}
	step := &l.serial[at]
	if step.stream != nil {
		if err := step.stream.Push(s, func(out record.Sample) { l.push(j, at+1, out) }); err != nil {
			j.failures = append(j.failures, &SampleError{Step: step.id, Key: s.Key, Epoch: l.pass(), Err: err})
		}
		return
	}
	var c op.Chunk
	var retries retry.Counter
	for {
		step.item[0] = op.Item{Sample: s.Share()}
		c.Items = step.item[:]
		step.unit.apply(l.run.life, &c)
		if firstTransient(c.Items) == nil || !retries.Again(l.run.life, step.id) {
			break
		}
	}
	for i := range c.Items {
		if it := &c.Items[i]; it.Err != nil {
			j.failures = append(j.failures, failure(it, l.pass()))
		} else if !it.Dropped {
			l.push(j, at+1, it.Sample)
		}
	}
}

// flush empties the streams, each into the next, at the end of an exact pass.
func (l *lane) flush(j *job) {
	for at := range l.serial {
		step := &l.serial[at]
		if step.stream == nil {
			continue
		}
		if err := step.stream.Flush(func(out record.Sample) { l.push(j, at+1, out) }); err != nil {
			j.failures = append(j.failures, &SampleError{Step: step.id, Key: "the end of the data", Epoch: l.pass(), Err: op.Fatal(err)})
		}
	}
}
