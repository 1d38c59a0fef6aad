package exec

import (
	"context"
	"math"
)

// windowsAhead is enough to hide the moment at which all of a lane's shards ask an object store for more.
const windowsAhead = 4

// feed is the windows that are read ahead for a lane of a streamed source. It is guarded by the
// Executor's mutex.
type feed struct {
	windows []*window
	// ended says that no more will come, and err why, if that is not the end of the pass.
	ended bool
	err   error

	// wanted is set while the lane finds no window. Nothing is read before it first is.
	wanted, started bool
	wake            chan struct{}
	cancel          context.CancelFunc
}

func (f *feed) over() bool { return f.ended && len(f.windows) == 0 }

func (f *feed) close() {
	f.cancel()
	for _, w := range f.windows {
		w.release()
	}
	f.windows = nil
}

func (l *lane) startFeed(epoch int64) {
	pass := int64(-1)
	if l.end >= 0 {
		pass, l.end = epoch, math.MaxInt64
	}
	p := l.program.Load()
	r := l.newWindowReader(l.ID, l.Layout.Lanes, pass, p.plan.Source.Wants)
	if r.meter = p.reading; l.Window != nil {
		r.resume(*l.Window)
	}
	ctx, cancel := context.WithCancel(l.ctx)
	l.feed = &feed{wake: make(chan struct{}, 1), cancel: cancel}
	run, f := l.run, l.feed
	l.goroutines.Go(func() { run.fillFeed(ctx, f, r) })
}

func (r *run) fillFeed(ctx context.Context, f *feed, reader *windowReader) {
	defer reader.close()
	for bytes, more := int64(0), true; more; {
		r.mu.Lock()
		room := f.wanted || (f.started && r.Prefetch && len(f.windows) < windowsAhead && r.Budget.Fits(windowsAhead*bytes))
		r.mu.Unlock()
		if !room {
			select {
			case <-f.wake:
				continue
			case <-ctx.Done():
				return
			}
		}
		w, err := reader.next(ctx)
		if w != nil {
			bytes = w.size()
		}
		more = r.offer(ctx, f, w, err)
	}
}

// offer hands the lane a window, or the end if that is nil. It reports whether more may follow.
func (r *run) offer(ctx context.Context, f *feed, w *window, err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer signal(r.wake)
	switch {
	case w == nil:
		f.ended, f.err = true, err
	case ctx.Err() != nil:
		w.release()
	default:
		f.windows, f.wanted = append(f.windows, w), false
		return true
	}
	return false
}

// cutWindow is cut for a streamed source. Where workers have nothing to do to the samples, the parcel
// takes the rest of the window, and is done.
func (l *lane) cutWindow(n int) *parcel {
	f := l.feed
	// A resumed lane passes over what it had used.
	for len(f.windows) > 0 && f.windows[0].end() <= l.ordered {
		f.windows[0].release()
		f.windows[0], f.windows = nil, f.windows[1:]
		signal(f.wake)
	}
	if len(f.windows) == 0 {
		if !f.wanted {
			f.wanted, f.started = true, true
			signal(f.wake)
		}
		return nil
	}
	w := f.windows[0]
	w.users.Add(1)
	p := &parcel{first: l.ordered, window: w, done: l.program.Load().headless}
	items := w.items[l.ordered-w.start.First:]
	if !p.done {
		items = items[:min(n, len(items))]
	}
	for i, it := range items {
		switch {
		case !p.done:
			p.inputs = append(p.inputs, input{Ref: Ref{Pass: w.start.Pass}, given: &it.Sample, fault: it.Err})
		case it.Err != nil:
			p.results = append(p.results, result{origin: i, err: failure(it, w.start.Pass)})
		default:
			p.results = append(p.results, result{origin: i, sample: it.Sample})
		}
	}
	l.ordered += int64(len(items))
	return p
}

// endFeed is called once the lane has used up a feed that is over.
func (l *lane) endFeed() error {
	l.end = l.Read
	return l.feed.err
}
