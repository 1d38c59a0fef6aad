package video

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// recording is all the frames of one video, encoded or not.
type recording interface {
	timeline
	// size is that of the stored frames, and orientation how to turn them, as in EXIF.
	size() (width, height int)
	orientation() int
	// each shows the frames with these numbers, which rise. The planes are good only during the call.
	each(ctx context.Context, numbers []int, use func(n int, p pixel.Planes) error) error
	close()
}

// encoded is a recording in a file, which may lie in memory.
type encoded struct {
	*media.Table
	input media.Input
}

// openEncoded takes the unread file if there is one, and else data.
func openEncoded(ctx context.Context, c *op.Chunk, unread op.Unread, data []byte, budget op.Budget) (_ *encoded, err error) {
	e := &encoded{}
	if e.input, err = media.Open(ctx, c, unread, data, budget); err != nil {
		return nil, err
	}
	if e.Table, err = media.Index(ctx, e.input); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *encoded) size() (width, height int) { return e.Width, e.Height }

func (e *encoded) orientation() int { return orientationOf(e.Table) }

func (e *encoded) each(ctx context.Context, numbers []int, use func(int, pixel.Planes) error) error {
	return media.Decode(ctx, e.input, e.Table, numbers, func(n int, f *media.Frame) error {
		p, err := f.View()
		if err != nil {
			return err
		}
		return use(n, p)
	})
}

func (e *encoded) close() { e.input.Close() }

// clip is some frames of a recording, as a picture.Clip.
type clip struct {
	ctx     context.Context
	chunk   *op.Chunk
	from    recording
	numbers []int
}

// newClip picks frames, and gives the item their times. The clip closes the recording, and so does a failure.
func newClip(ctx context.Context, c *op.Chunk, it *op.Item, from recording, choice choice, rng *op.Rand, field string) (picture.Clip, error) {
	numbers, err := choice.pick(from, it, rng)
	width, height := from.size()
	if size := int64(len(numbers)) * int64(width*height*rgb.Size()); size > maxClipBytes {
		err = fmt.Errorf("%d frames of %d x %d take %s, but the limit for a clip is %s; take fewer with `frames`, or read the file with video_clips",
			len(numbers), width, height, humanize.IBytes(uint64(size)), humanize.IBytes(maxClipBytes))
	}
	if file, ok := from.(*encoded); ok && err == nil && choice.sound {
		err = file.setSound(ctx, c, it, numbers, field)
	}
	if err != nil {
		from.close()
		return nil, err
	}
	times := c.Tensor(record.Float64, record.NoRole, record.Dims(len(numbers)))
	for i, n := range numbers {
		record.Elements[float64](times)[i] = from.Time(n)
	}
	it.Set(timesOf(field), times)
	return &clip{ctx, c, from, numbers}, nil
}

func (c *clip) Len() int { return len(c.numbers) }

func (c *clip) Close() { c.from.close() }

func (c *clip) Each(use func(f picture.Frame, places []int) error) error {
	places := map[int][]int{}
	for place, n := range c.numbers {
		places[n] = append(places[n], place)
	}
	numbers := slices.Sorted(maps.Keys(places))
	return c.from.each(c.ctx, numbers, func(n int, p pixel.Planes) error {
		if n == numbers[0] {
			c.chunk.PreparedBytes += int64(c.from.Len()) * int64(frameSize(p.Layout))
		}
		form := picture.Form{Format: rgb, Height: p.Height, Width: p.Width, Role: record.Image}
		return use(picture.Frame{Encoded: frame(p), Form: form, Orientation: c.from.orientation()}, places[n])
	})
}
