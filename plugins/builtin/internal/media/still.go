package media

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// DecodeStills decodes AV1 pictures that each stand alone, and refuses those of more than mostPixels. The Frame is valid
// only during the call of each, which may come again for a picture: the last one counts.
func DecodeStills(ctx context.Context, budget op.Budget, pictures [][]byte, mostPixels int, each func(i int, f *Frame) error) error {
	decoder := ffmpeg.Decoder{MostPixels: int64(mostPixels), Strict: true}
	copy(decoder.Codec[:], "av1")
	decoder.Matrix = int64(Unspecified)
	return withHelper(ctx, budget, func(h *helper) error {
		ready := h.ready
		h.ready = nil
		if ready == nil || *ready != decoder {
			if err := h.Open(ctx, decoder); err != nil {
				return err
			}
		}
		for i, picture := range pictures {
			size := int64(len(picture))
			if size > ffmpeg.InputSize {
				return fmt.Errorf("a picture has %d bytes, and the limit is %d", size, ffmpeg.InputSize)
			}
			copy(h.Input(0, size), picture)
			s := still{index: i, each: each}
			err := h.Feed(ctx, []ffmpeg.Fed{{Size: size, Flags: ffmpeg.Wanted}, {Tag: drainTag, Flags: ffmpeg.Drain}}, &s)
			if err = cmp.Or(err, s.fault); err != nil {
				return err
			}
			if !s.delivered {
				return errors.New("its AV1 data gives no picture")
			}
		}
		h.ready = &decoder
		return nil
	})
}

// still is the Receiver of one picture.
type still struct {
	ignored
	index     int
	each      func(int, *Frame) error
	delivered bool
	fault     error
}

// Frame implements ffmpeg.Receiver.
func (s *still) Frame(f *ffmpeg.Frame) {
	if f.Planes[0] != nil && !f.Damaged && s.fault == nil {
		frame := frameOf(f)
		s.delivered, s.fault = true, s.each(s.index, &frame)
	}
}

// Rejected implements ffmpeg.Receiver.
func (s *still) Rejected(_ int64, reason string) {
	s.fault = cmp.Or(s.fault, fmt.Errorf("its AV1 data is damaged (%s)", reason))
}
