package exec

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// push takes a sample through the lane's serial steps from the given one on, and into Pending.
func (l *lane) push(j *job, step int, s record.Sample) {
	if step == len(l.serial) {
		l.Pending = append(l.Pending, s)
		return
	}
	onward := func(out record.Sample) { l.push(j, step+1, out) }
	if stream := l.streams[step]; stream != nil {
		if err := stream.Push(s, onward); err != nil {
			j.failures = append(j.failures, &SampleError{Step: l.serial[step].ID, Key: s.Key, Epoch: l.passAt(l.Read), Err: err})
		}
		return
	}
	var c op.Chunk
	for attempt := 0; attempt == 0 || (attempt <= stepRetries && firstTransient(c.Items) != nil); attempt++ {
		c.Items = []op.Item{{Sample: s.Share()}}
		Compile(l.program.Load().plan, l.serial[step:step+1])(l.life, &c)
	}
	for i := range c.Items {
		if it := &c.Items[i]; it.Err != nil {
			j.failures = append(j.failures, failure(it, l.passAt(l.Read)))
		} else if !it.Dropped {
			onward(it.Sample)
		}
	}
}

// flush empties the streams, each into the next, at the end of an exact pass.
func (l *lane) flush(j *job) {
	for step, stream := range l.streams {
		if stream == nil {
			continue
		}
		if err := stream.Flush(func(out record.Sample) { l.push(j, step+1, out) }); err != nil {
			j.failures = append(j.failures,
				&SampleError{Step: l.serial[step].ID, Key: "the end of the data", Epoch: l.passAt(l.Read), Err: op.Fatal(err)})
		}
	}
}
