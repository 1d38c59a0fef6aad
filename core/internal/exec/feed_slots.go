package exec

import "github.com/cedar-engine/cedar-engine/core/internal/shuffle"

// cursor finds the samples at positions that count on from pass to pass.
type cursor struct {
	order        shuffle.Order
	length, pass int64
	at           func(int64) shuffle.Pick
}

func (e *Executor) cursor() cursor { return cursor{order: e.Order, length: e.Layout.Samples} }

func (c *cursor) ref(position int64) Ref {
	if pass := position / c.length; c.at == nil || pass != c.pass {
		c.pass, c.at = pass, c.order.Pass(pass)
	}
	return Ref{c.at(position % c.length), c.pass}
}

// feedSlots plans the batches of a one-to-one pipeline, each a fixed range of the order.
func (r *run) feedSlots(at Position) {
	order := r.cursor()
	batches, _ := r.Layout.Batches()
	for epoch, index := at.Epoch, at.Batch; r.await(func() bool { return r.hasRoom(epoch) }); {
		j := r.newJob(epoch, index)
		if index >= batches {
			r.submit(j.endEpoch())
			epoch, index = epoch+1, 0
			continue
		}
		start, end := r.Layout.slice(epoch, index)
		if start == end {
			j.filler, start = true, epoch*r.Layout.Samples
			end = start + 1
		}
		j.inputs = make([]input, 0, end-start)
		for position := start; position < end; position++ {
			j.add(input{Ref: order.ref(position)})
		}
		r.seal(j)
		r.submit(j)
		index++
	}
}
