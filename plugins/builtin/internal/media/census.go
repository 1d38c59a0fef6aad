package media

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// doubtfulPackets is how many packets, from the first on, must be decoded to know their frames. A stream that was cut
// from a longer one may start with pictures that rest on what is gone, and decoders differ in which of those they give.
func (b *builder) doubtfulPackets() int32 {
	all := int32(len(b.Packets))
	if b.doubtful || len(b.Keys) == 0 {
		return all
	}
	first := b.Keys[0]
	if first == 0 && (len(b.Frames) == 0 || b.Packets[b.Frames[0]].Order >= b.Packets[0].Order) {
		return 0
	}
	if len(b.Keys) > 1 {
		return b.Keys[1]
	}
	return all
}

// orderByDecoding decodes the packets before end, and corrects the table by the frames that come out.
func (b *builder) orderByDecoding(ctx context.Context, h *helper, in Input, end int32) error {
	const ampleDelay = 8
	if b.doubtful {
		b.Delay = ampleDelay
	}
	b.Counted = true
	c := &census{gave: make([]bool, end), rejected: map[int64]string{}}
	f := feeder{helper: h, in: in, track: &b.track}
	for first, headers := int32(0), b.Headers[1:]; first < end; {
		next := end
		if len(headers) > 0 {
			next, headers = min(headers[0].First, end), headers[1:]
		}
		if err := f.decodeAll(ctx, first, next-1, c); err != nil {
			return err
		}
		first = next
	}
	if c.err != nil {
		return c.err
	}
	if err := b.markFrameless(c); err != nil {
		return err
	}
	if b.doubtful {
		b.Frames = c.order
		for place, p := range c.order {
			b.Packets[p].Order = int32(place)
		}
	}
	b.Frames = slices.DeleteFunc(b.Frames, func(p int32) bool { return b.Packets[p].Role != shown })
	b.Keys = slices.DeleteFunc(b.Keys, func(p int32) bool { return b.Packets[p].Role == frameless })
	return nil
}

// markFrameless demands a reason for each packet that gave no frame. To pass over a damaged one would drop its frame in
// silence, and give all later frames other numbers.
func (b *builder) markFrameless(c *census) error {
	key := slices.Index(c.gave, true)
	if len(b.Keys) > 0 {
		key = int(b.Keys[0])
	}
	hasFields := slices.ContainsFunc(b.flags, func(flags uint8) bool { return flags&ffmpeg.Field != 0 })
	leading := false // Only bidirectional pictures have followed the first keyframe.
	for p, gave := range c.gave {
		entry := &b.Packets[p]
		leading = p > key && (leading || p == key+1) && b.flags[p]&ffmpeg.Bidirectional != 0
		lacksReferences := key < 0 || p < key && b.flags[p]&ffmpeg.Key == 0 || leading || p > key && entry.Order < b.Packets[key].Order
		isSecondField := hasFields && p > 0 && c.gave[p-1]
		reason, rejected := c.rejected[int64(p)]
		if !lacksReferences && (rejected || !gave && !isSecondField && entry.Role != frameless && !b.isPlaceholder(entry.Size)) {
			return damaged("packet %d: %s", p, cmp.Or(reason, "it gives no frame"))
		}
		if !gave {
			entry.Role = frameless
		}
	}
	return nil
}

// census notes which packets give frames, and in which order.
type census struct {
	gave     []bool
	order    []int32
	rejected map[int64]string
	err      error
}

// Frame implements ffmpeg.Receiver.
func (c *census) Frame(f *ffmpeg.Frame) {
	if f.Tag < 0 || f.Tag >= int64(len(c.gave)) || c.gave[f.Tag] {
		c.err = errors.New("a packet of the video holds several frames; convert it with `ffmpeg -i FILE NEW.mp4`")
		return
	}
	c.gave[f.Tag], c.order = true, append(c.order, int32(f.Tag))
}

// Logged implements ffmpeg.Receiver.
func (c *census) Logged(int64, string) {}

// Rejected implements ffmpeg.Receiver.
func (c *census) Rejected(tag int64, reason string) {
	// Past so many, one of those that are noted is sure to be damage.
	const mostNoted = 1 << 14
	if len(c.rejected) < mostNoted {
		c.rejected[tag] = reason
	}
}
