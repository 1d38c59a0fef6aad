package exec

import (
	"errors"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

var errStopped = errors.New("the run has stopped")

// laneFeeder plans the batches of a pipeline whose steps change counts. Each lane gives every batch
// the same share, so the global batches do not depend on how the lanes are dealt to ranks.
type laneFeeder struct {
	*run
	lanes []*lane
	step  int64 // batches taken from the lanes since they started
}

func (r *run) feedLanes(at Position) {
	f := &laneFeeder{run: r}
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
	f.step = at.LaneStep
	first, end := f.Layout.OwnLanes()
	for id := first; id < end; id++ {
		state := LaneState{ID: id}
		if i := slices.IndexFunc(at.Lanes, func(s LaneState) bool { return s.ID == id }); i >= 0 {
			state = at.Lanes[i]
		}
		wake := f.wake // The first lane runs on the feeder's goroutine.
		if id > first {
			wake = make(chan struct{}, 1)
		}
		l, err := f.newLane(at.Epoch, state, wake)
		if err != nil {
			return err
		}
		f.lanes = append(f.lanes, l)
	}
	return nil
}

func (f *laneFeeder) closeLanes() {
	for _, l := range f.lanes {
		l.close()
	}
	f.lanes = nil
}

// fill makes j the next batch, or the end of its epoch.
func (f *laneFeeder) fill(j *job) error {
	steps := f.Layout.StepsPerEpoch
	for steps > 0 && f.step < j.epoch*steps+j.index {
		passed := f.newJob(j.epoch, 0)
		err := f.gather(passed, math.MaxInt64)
		passed.discard()
		if err != nil {
			return err
		}
	}
	if steps == 0 || j.index < steps {
		if err := f.gather(j, f.allowedSkips(j)); err != nil {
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
		j.releaseInputs()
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

// gather takes each lane's share of a batch, all lanes at once. It fails if more than allowed samples do.
func (f *laneFeeder) gather(j *job, allowed int64) error {
	size := f.Layout.Size / len(f.lanes)
	others := f.lanes[1:]
	shares, done := make([]job, len(others)), make([]chan error, len(others))
	for i, l := range others {
		done[i] = make(chan error, 1)
		go func() { done[i] <- l.fill(&shares[i], size, allowed) }()
	}
	j.inputs = make([]input, 0, f.Layout.Size)
	err := j.verdict(allowed, f.lanes[0].fill(j, size, allowed))
	for i, l := range others {
		if err != nil {
			l.cancel()
		}
		fault := f.awaitShare(l, done[i])
		if err == nil {
			j.join(&shares[i])
			err = j.verdict(allowed, fault)
		}
		shares[i].releaseInputs()
	}
	f.step++
	return err
}

// awaitShare passes the feeder's wake-ups on to the lane that holds it up, since idle workers can help only that.
func (f *laneFeeder) awaitShare(l *lane, done <-chan error) error {
	for {
		select {
		case err := <-done:
			return err
		case <-f.wake:
			signal(l.wake)
		}
	}
}
