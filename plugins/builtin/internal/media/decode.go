package media

import (
	"context"
	"fmt"
	"slices"
)

// Decode calls each once for every distinct number in frames, in rising order. The Frame and its planes are valid only
// during that call. If Decode fails, the frames that it gave before must not be used: damage may show late.
func Decode(ctx context.Context, in Input, t *Table, frames []int, each func(n int, f *Frame) error) error {
	pending := slices.Clone(frames)
	slices.Sort(pending)
	pending = slices.Compact(pending)
	if len(pending) == 0 {
		return nil
	}
	for _, n := range []int{pending[0], pending[len(pending)-1]} {
		if n < 0 || n >= t.Len() {
			return fmt.Errorf("there is no frame %d in a video of %d frames", n, t.Len())
		}
	}
	var ahead []span
	if in.isRemote() {
		ahead = t.spansFor(pending)
	}
	return in.withFetched(ctx, ahead, func(in Input) error {
		return withHelper(ctx, in.Memory, func(h *helper) (err error) {
			pending, err = decodeRuns(ctx, &feeder{helper: h, in: in, track: &t.track}, pending, each)
			return err
		})
	})
}

// decodeRuns returns the frames that it has not delivered.
func decodeRuns(ctx context.Context, f *feeder, pending []int, each func(int, *Frame) error) ([]int, error) {
	// back is how many keyframes to go back beyond the nearest, since a container may call frames keyframes that are none.
	for back := 0; len(pending) > 0; {
		r := newRun(f.track, pending, back, each)
		err := r.decode(ctx, f)
		pending = pending[r.delivered:]
		switch err {
		case nil:
			back = 0
		case errBadStart:
			back = 2*back + 1
		default:
			return pending, err
		}
	}
	return nil, nil
}

// spansFor lists the ranges that decodeRuns will read if all goes well.
func (t *track) spansFor(frames []int) (spans []span) {
	for len(frames) > 0 {
		r := newRun(t, frames, 0, nil)
		frames = frames[len(r.frames):]
		if primer, needed := t.primerFor(r.first); needed && spans == nil {
			s, _ := t.spanOf(primer, primer)
			spans = append(spans, s)
		}
		for next := r.first; next <= r.last; {
			var s span
			s, next = t.spanOf(next, r.last)
			spans = append(spans, s)
		}
	}
	return spans
}
