package media

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

var videoCodecs = []string{"h264", "hevc", "vp8", "vp9", "av1", "mpeg4", "mjpeg"}

// builder makes a Table. In most files each packet is one frame, and their times give the order, so nothing is decoded.
// Where the container or the pictures' headers cast doubt on that, the decoder is asked.
type builder struct {
	Table
	fileSize int64
	// times and flags are those of each packet.
	times []int64
	flags []uint8
	// duration is that of the shown packet with the highest time, which is latest.
	latest, duration int64
	previous         ffmpeg.Packet
	lastAnchor       int64 // the time of the last picture that is not bidirectional
	// doubtful means that only decoding tells which frames there are, and in which order.
	doubtful bool
}

func build(ctx context.Context, in Input) (table *Table, err error) {
	h := &headers{in: in}
	container, err := h.identify(ctx)
	if err != nil {
		return nil, err
	}
	var ahead []span
	if in.isRemote() {
		// What follows a header is the first packets, which are parsed.
		const head = 128 << 10
		ahead = []span{{end: min(head, in.size())}, {start: h.movie.start, end: min(h.movie.end+head, in.size())}}
	}
	err = in.withFetched(ctx, ahead, func(in Input) (err error) {
		table, err = buildWith(ctx, in, container)
		return err
	})
	return table, err
}

func buildWith(ctx context.Context, in Input, container string) (table *Table, err error) {
	err = withHelper(ctx, in.Memory, func(h *helper) error {
		b := &builder{fileSize: in.size(), latest: math.MinInt64}
		if err := b.scan(ctx, h, in, container); err != nil {
			return err
		}
		b.orderByTime()
		if end := b.doubtfulPackets(); end > 0 {
			if err := b.orderByDecoding(ctx, h, in, end); err != nil {
				return err
			}
		}
		table, err = b.finish()
		return err
	})
	return table, err
}

func (b *builder) scan(ctx context.Context, h *helper, in Input, container string) error {
	var complaint string
	err := h.Scan(ctx, ffmpeg.Scan{
		Demuxer: container, Type: ffmpeg.Video, Size: in.size(), MostPackets: MaxFrames,
		ReadAt: func(p []byte, offset int64) error { return in.readAt(ctx, p, offset) },
		Stream: b.setStream, Extradata: b.addHeader, Packet: b.addPacket,
		Logged: func(text string) { complaint = cmp.Or(complaint, text) },
	})
	failure, failed := errors.AsType[ffmpeg.Failure](err)
	switch {
	case failed:
		return fmt.Errorf("cannot read the video: %s", cmp.Or(complaint, string(failure)))
	case err != nil:
		return err
	case complaint != "" && container == matroska:
		// This demuxer skips to the next cluster, and the frames after that would have other numbers.
		return damaged("%s", complaint)
	case len(b.Headers) == 0:
		return errors.New("the file has no video stream")
	case len(b.Packets) == 0:
		return errors.New("the video stream has no frames in this file")
	}
	return checkSize(b.Width, b.Height)
}

func checkSize(width, height int) error {
	if width < 0 || height < 0 || int64(width)*int64(height) > MaxPixels {
		return fmt.Errorf("the video has frames of %d x %d pixels, and the limit is %d pixels", width, height, MaxPixels)
	}
	return nil
}

func (b *builder) setStream(s ffmpeg.Stream) error {
	b.Parameters, b.TimeBase = s.Parameters, s.TimeBase
	b.Width, b.Height = int(s.Width), int(s.Height)
	b.Rotation, b.Mirrored = orientation(s.Display)
	if !slices.Contains(videoCodecs, b.codec()) {
		return fmt.Errorf("the video's codec is %q, not H.264, HEVC, VP8, VP9, AV1, MPEG-4 or MJPEG; convert it with `ffmpeg -i FILE NEW.mp4`", b.codec())
	}
	if s.TimeBase[0] <= 0 || s.TimeBase[1] <= 0 {
		return damaged("it has no time scale")
	}
	return checkSize(b.Width, b.Height)
}

// orientation reads a display matrix, to the nearest quarter turn. That takes (x, y) to (ax + cy, bx + dy).
func orientation(m [9]int64) (degrees int, mirrored bool) {
	a, b, c, d := float64(m[0]), float64(m[1]), float64(m[3]), float64(m[4])
	mirrored = a*d < b*c
	if mirrored {
		a, b = -a, -b
	}
	quarters := int(math.Round(math.Atan2(b, a) / (math.Pi / 2)))
	return (quarters + 4) % 4 * 90, mirrored
}

func (b *builder) addHeader(bytes []byte) error {
	const mostBytes = 16 << 20
	header, total := codecHeader{First: int32(len(b.Packets)), Bytes: string(bytes)}, len(bytes)
	for _, h := range b.Headers {
		total += len(h.Bytes) + 1024
	}
	if total > mostBytes {
		return damaged("its codec's headers take over %d MiB", mostBytes>>20)
	}
	b.Headers = append(b.Headers, header)
	return nil
}

func (b *builder) addPacket(p ffmpeg.Packet) error {
	n := int32(len(b.Packets))
	switch {
	case len(b.Headers) == 0 || p.Offset < 0 || p.Size < 0 || p.Size > b.fileSize-p.Offset:
		return damaged("packet %d lies outside the file", n)
	case p.Size > ffmpeg.InputSize:
		return fmt.Errorf("packet %d of the video has %d bytes, and the limit is %d", n, p.Size, ffmpeg.InputSize)
	}
	time := b.timeOf(p)
	entry := packet{Offset: p.Offset, Prefix: p.Prefix, Size: int32(p.Size)}
	switch {
	case p.Size == 0 && p.Prefix == 0 || p.Flags&ffmpeg.Seen != 0 && isHidden(b.codec(), byte(p.First), byte(p.Last)):
		entry.Role = frameless
	case p.Flags&ffmpeg.Discard != 0:
		entry.Role = discarded
	case time >= b.latest:
		b.latest, b.duration = time, p.Duration
	}
	if b.isPlaceholder(entry.Size) {
		b.Packed, b.doubtful = true, true
	} else if b.codec() == "mjpeg" || p.Flags&ffmpeg.Key != 0 && (p.Flags&ffmpeg.Parsed == 0 || p.Flags&ffmpeg.Intra != 0) {
		b.Keys = append(b.Keys, n)
	}
	if p.Flags&ffmpeg.Parsed != 0 {
		b.checkPicture(p, time)
	}
	b.Packets = append(b.Packets, entry)
	b.times = append(b.times, time)
	b.flags = append(b.flags, uint8(p.Flags))
	b.previous = p
	return nil
}

// isPlaceholder reports whether a packet may only stand for a frame that repeats, or that came with an earlier packet.
func (b *builder) isPlaceholder(size int32) bool {
	const largest = 19
	return size <= largest && b.codec() == "mpeg4"
}

// timeOf falls back on the time of decoding, which is all that AVI has.
func (b *builder) timeOf(p ffmpeg.Packet) int64 {
	switch {
	case p.PTS != ffmpeg.NoTime:
		return p.PTS
	case p.DTS != ffmpeg.NoTime:
		return p.DTS
	case len(b.times) > 0:
		return b.times[len(b.times)-1] + max(b.previous.Duration, 1)
	}
	return 0
}

// checkPicture holds a packet's time to the order that its picture's own header gives.
func (b *builder) checkPicture(p ffmpeg.Packet, time int64) {
	switch {
	case len(b.times) == 0:
		if p.Width > 0 && p.Height > 0 {
			b.Width, b.Height = int(p.Width), int(p.Height)
		}
	case b.codec() == "mpeg4":
		b.doubtful = b.doubtful || (p.Flags&ffmpeg.Bidirectional != 0) != (time < b.lastAnchor)
	case p.Flags&ffmpeg.Key == 0 || p.Flags&ffmpeg.Intra == 0: // A keyframe may start the numbers again.
		b.doubtful = b.doubtful || (p.PictureNumber < b.previous.PictureNumber) != (time < b.times[len(b.times)-1])
	}
	if p.Flags&ffmpeg.Bidirectional == 0 {
		b.lastAnchor = time
	}
	b.doubtful = b.doubtful || p.Flags&ffmpeg.Field != 0
}

func (b *builder) reorders() bool {
	return b.codec() == "h264" || b.codec() == "hevc" || b.codec() == "mpeg4"
}

func (b *builder) orderByTime() {
	order := make([]int32, len(b.Packets))
	for i := range order {
		order[i] = int32(i)
	}
	if b.reorders() {
		slices.SortStableFunc(order, func(p, q int32) int { return cmp.Compare(b.times[p], b.times[q]) })
	}
	b.Frames = order[:0]
	for place, p := range order {
		b.Packets[p].Order = int32(place)
		if b.Packets[p].Role != shown {
			continue
		}
		if b.reorders() && len(b.Frames) > 0 && b.times[p] == b.times[b.Frames[len(b.Frames)-1]] {
			b.doubtful = true
		}
		b.Frames = append(b.Frames, p)
	}
	// No decoder can hold a frame back for long, so times that say so are wrong.
	const mostDelay = 15
	b.Delay = b.delay(mostDelay + 1)
	b.doubtful = b.doubtful || b.Delay > mostDelay
}

// delay is the most frames that come before one in the file but after it in time, among the last few.
func (b *builder) delay(few int) (most int64) {
	for i, p := range b.Packets {
		var later int64
		for _, before := range b.Packets[max(i-few, 0):i] {
			if before.Order > p.Order && before.Role == p.Role {
				later++
			}
		}
		most = max(most, later)
	}
	return most
}

func (b *builder) finish() (*Table, error) {
	if len(b.Frames) == 0 {
		return nil, errors.New("the video stream has no frame that can be shown")
	}
	b.Ticks = make([]int64, len(b.Frames), len(b.Frames)+1)
	for n, p := range b.Frames {
		b.Ticks[n] = b.times[p]
	}
	slices.Sort(b.Ticks)
	last := len(b.Ticks) - 1
	if b.duration <= 0 {
		b.duration = max((b.Ticks[last]-b.Ticks[0])/int64(max(last, 1)), 1)
	}
	b.Ticks = append(b.Ticks, b.Ticks[last]+b.duration)
	b.Unchecked = b.reorders() && b.Delay == 0 && b.previous.Flags&ffmpeg.Parsed == 0
	b.Packets = slices.Clone(b.Packets) // without spare capacity
	table := b.Table
	return &table, nil
}
