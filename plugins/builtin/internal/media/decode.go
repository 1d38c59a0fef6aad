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
	return withHelper(ctx, in.Memory, func(h *helper) error {
		f := &feeder{helper: h, in: in, track: &t.track}
		// back is how many keyframes to go back beyond the nearest, since a container may call frames keyframes that are none.
		for back := 0; len(pending) > 0; {
			r := newRun(&t.track, pending, back, each)
			err := r.decode(ctx, f)
			pending = pending[r.delivered:]
			switch {
			case err == nil:
				back = 0
			case err == errBadStart:
				back = 2*back + 1
			default:
				return err
			}
		}
		return nil
	})
}
