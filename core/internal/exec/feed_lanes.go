package exec

import (
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

var errStopped = errors.New("the run has stopped")

// laneFeeder plans the batches of a pipeline whose steps change counts. Each lane gives every batch
// the same share, so the global batches do not depend on how the lanes are dealt to ranks.
type laneFeeder struct {
	*run
	order cursor
	lanes []*lane
	step  int64 // batches taken from the lanes since they started
}

func (r *run) feedLanes(at Position) {
	f := &laneFeeder{run: r, order: r.cursor()}
	defer f.closeLanes()
	err := f.open(at)
	for epoch, index := at.Epoch, at.Batch; r.await(func() bool { return r.hasRoom(epoch) }); {
		j := r.newJob(epoch, index)
		if err == nil {
			err = f.fill(j)
		}
		if j.err = err; err != nil {
			j.inputs = nil
			r.submit(j)
			return
		}
		epoch, index = j.after.Epoch, j.after.Batch
		r.submit(j)
	}
}

func (f *laneFeeder) open(at Position) error {
	f.closeLanes()
	f.lanes, f.step = nil, at.LaneStep
	first, end := f.Layout.OwnLanes()
	for id := first; id < end; id++ {
		state := LaneState{ID: id}
		if i := slices.IndexFunc(at.Lanes, func(s LaneState) bool { return s.ID == id }); i >= 0 {
			state = at.Lanes[i]
		}
		l, err := f.newLane(at.Epoch, state)
		if err != nil {
			return err
		}
		f.lanes = append(f.lanes, l)
	}
	return nil
}

func (f *laneFeeder) closeLanes() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		for _, p := range l.parcels {
			if p.abandoned = true; p.done {
				p.release()
			}
		}
		l.parcels = nil
		if l.feed != nil {
			l.feed.close()
		}
	}
}

// fill makes j the next batch, or the end of its epoch.
func (f *laneFeeder) fill(j *job) error {
	steps := f.Layout.StepsPerEpoch
	for steps > 0 && f.step < j.epoch*steps+j.index {
		passed := f.newJob(j.epoch, 0)
		err := f.gather(passed, false)
		passed.discard()
		if err != nil {
			return err
		}
	}
	if steps == 0 || j.index < steps {
		if err := f.gather(j, true); err != nil {
			return err
		}
	}
	if f.Layout.DropLast && len(j.inputs) < f.Layout.Size && f.exhausted() {
		// One of several ranks may be dealt nothing, and then loses nothing.
		if j.index == 0 && (len(j.inputs) > 0 || f.Layout.World == 1) {
			return pipeline.Pos{}.Errorf("drop_last would leave epoch %d empty, since its %d samples do not fill one batch of %d. "+
				"Remove drop_last, or lower the batch size", j.epoch, len(j.inputs), f.Layout.Size)
		}
		j.inputs = nil
		j.returnParcels()
	}
	if len(j.inputs) > 0 {
		f.seal(j)
	} else if j.endEpoch(); steps == 0 {
		return f.open(j.after)
	}
	j.after.LaneStep = f.step
	for _, l := range f.lanes {
		j.after.Lanes = append(j.after.Lanes, l.save())
	}
	return nil
}

func (f *laneFeeder) exhausted() bool {
	return !slices.ContainsFunc(f.lanes, func(l *lane) bool { return !l.Flushed || len(l.Pending) > 0 })
}

// gather takes each lane's share of a batch. With counted, failures are held to on_error's limit.
func (f *laneFeeder) gather(j *job, counted bool) error {
	share := f.Layout.Size / len(f.lanes)
	j.inputs = make([]input, 0, f.Layout.Size)
	for _, l := range f.lanes {
		j.used -= l.Read
		for full := len(j.inputs) + share; len(j.inputs) < full; {
			more, err := l.advance(j)
			if err != nil {
				return err
			}
			if n := len(j.failures); n > 0 && (!j.failures[n-1].skippable() || (counted && int64(n) > f.allowedSkips())) {
				return j.failures[n-1]
			}
			if !more {
				break
			}
		}
		j.used += l.Read
	}
	f.step++
	return nil
}
