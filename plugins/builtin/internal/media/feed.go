package media

import (
	"context"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// feeder reads packets from a file straight into a helper's memory, and has them decoded.
type feeder struct {
	helper *helper
	in     Input
	track  *track
	syntax syntax
	batch  []ffmpeg.Fed
}

// open gives the helper a decoder that can start at packet first. It has no state of earlier files or frames.
func (f *feeder) open(ctx context.Context, first int32) (*ffmpeg.Decoder, error) {
	t := f.track
	decoder := &ffmpeg.Decoder{
		Parameters: t.Parameters, Extradata: t.headerAt(first), Delay: t.Delay, MostPixels: MaxPixels,
		// H.264's decoder marks the frames that it has patched up, and if strict would refuse harmless faults.
		Strict: t.codec() != "h264",
	}
	f.syntax = syntaxOf(t.codec(), decoder.Extradata)
	ready := f.helper.ready
	f.helper.ready = nil
	if ready != nil && *ready == *decoder {
		return decoder, nil
	}
	if err := f.helper.Open(ctx, *decoder); err != nil {
		return nil, undecodable(err)
	}
	if primer, needed := t.primerFor(first); needed {
		return decoder, f.feedAll(ctx, primer, primer, ignored{})
	}
	return decoder, nil
}

func undecodable(err error) error {
	if _, failed := errors.AsType[ffmpeg.Failure](err); failed {
		return fmt.Errorf("cannot decode the video: %w", err)
	}
	return err
}

// decodeAll decodes the packets from first to last, and wants none of their planes.
func (f *feeder) decodeAll(ctx context.Context, first, last int32, r ffmpeg.Receiver) error {
	if _, err := f.open(ctx, first); err != nil {
		return err
	}
	return f.feedAll(ctx, first, last, r)
}

func (f *feeder) feedAll(ctx context.Context, first, last int32, r ffmpeg.Receiver) (err error) {
	for first <= last && err == nil {
		if first, err = f.load(ctx, first, last); err == nil {
			if first > last {
				f.drain(false)
			}
			err = f.send(ctx, r)
		}
	}
	return err
}

// load makes a batch of the packets from first on that one read can fetch. It returns the packet after those.
func (f *feeder) load(ctx context.Context, first, last int32) (next int32, err error) {
	s, next := f.track.spanOf(first, last)
	if s.end > f.in.size() {
		return 0, errors.New("the file is shorter than it was when its frames were listed")
	}
	f.batch = f.batch[:0]
	for n := first; n < next; n++ {
		// FFmpeg takes an empty packet for the end of the stream.
		if p := f.track.Packets[n]; p.Size > 0 || p.Prefix != 0 {
			f.batch = append(f.batch, ffmpeg.Fed{Tag: int64(n), At: p.Offset - s.start, Size: int64(p.Size), Prefix: p.Prefix})
		}
	}
	return next, f.in.readAt(ctx, f.helper.Input(0, s.end-s.start), s.start)
}

// inspect looks at a packet of the batch.
func (f *feeder) inspect(p ffmpeg.Fed) traits {
	if p.Prefix != 0 {
		return traits{}
	}
	return f.syntax.inspect(f.helper.Input(p.At, p.Size))
}

// drain ends the batch with the order to give up all frames that are held back, and to reset.
func (f *feeder) drain(recovered bool) {
	order := ffmpeg.Fed{Tag: drainTag, Flags: ffmpeg.Drain}
	if recovered {
		order.Flags |= ffmpeg.Recovered
	}
	f.batch = append(f.batch, order)
}

// send decodes the batch.
func (f *feeder) send(ctx context.Context, r ffmpeg.Receiver) error {
	return undecodable(f.helper.Feed(ctx, f.batch, r))
}

// drainTag is the tag of errors that come while the decoder is drained.
const drainTag = -1

// ignored is a Receiver that does nothing.
type ignored struct{}

func (ignored) Frame(*ffmpeg.Frame)    {}
func (ignored) Logged(int64, string)   {}
func (ignored) Rejected(int64, string) {}
