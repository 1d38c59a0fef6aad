package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/ogg"
)

// The containers that hold only sound. The first name is FFmpeg's.
const adts, oggOpus = "aac", "ogg"

// SoundContainer names the container of a file that starts with head, after any ID3 tag, if FFmpeg decodes its sound.
func SoundContainer(head []byte) string {
	switch {
	case len(head) < 12:
		return ""
	case ogg.Sniff(head) && ogg.Codec(head) == ogg.Opus:
		return oggOpus
	case head[0] == 0xff && head[1]&0xf6 == 0xf0:
		return adts
	}
	return videoContainer(head)
}

// soundBuilder makes the table of a Sound.
type soundBuilder struct {
	track
	fileSize int64
	// notes has an entry for each packet.
	notes []note
	fault error
}

// note is what the container and the decoder say of a packet.
type note struct {
	time                 int64
	count, skip, padding int32
}

func buildSound(ctx context.Context, in Input, container string) (*Table, error) {
	var b soundBuilder
	if container == oggOpus {
		if err := in.withAll(ctx, b.readOgg); err != nil {
			return nil, err
		}
		return b.finish()
	}
	h := &headers{in: in}
	var err error
	if container != adts {
		if container, err = h.identify(ctx); err != nil {
			return nil, err
		}
	}
	err = withHelper(ctx, in.Memory, func(h *helper) error {
		b = soundBuilder{fileSize: in.size()}
		if err := b.scan(ctx, h, in, container); err != nil {
			return err
		}
		return b.count(ctx, h, in)
	})
	if err != nil {
		return nil, err
	}
	return b.finish()
}

func (b *soundBuilder) scan(ctx context.Context, h *helper, in Input, container string) error {
	var complaint string
	err := h.Scan(ctx, ffmpeg.Scan{
		Demuxer: container, Type: ffmpeg.Audio, Size: in.size(), MostPackets: MaxFrames,
		ReadAt: func(p []byte, offset int64) error { return in.readAt(ctx, p, offset) },
		Stream: b.setStream, Extradata: b.setHeader, Packet: b.addPacket,
		Logged: func(text string) { complaint = cmp.Or(complaint, text) },
	})
	failure, failed := errors.AsType[ffmpeg.Failure](err)
	switch {
	case failed:
		return fmt.Errorf("cannot read the sound: %s", cmp.Or(complaint, string(failure)))
	case err != nil:
		return err
	case complaint != "" && container == matroska:
		return damagedSound("%s", complaint)
	case len(b.Headers) == 0:
		return errors.New("the file has no sound")
	case len(b.Packets) == 0:
		return errNoSamples
	case container == adts:
		return b.checkGaps(ctx, &headers{in: in})
	}
	return nil
}

var errNoSamples = errors.New("the stream of sound has no samples in this file")

// checkGaps allows only tags after an ADTS packet. The demuxer skips a damaged one in silence, which would shift all later sound.
func (b *soundBuilder) checkGaps(ctx context.Context, h *headers) error {
	for i, p := range b.Packets {
		end, next := p.Offset+int64(p.Size), b.fileSize
		if i+1 < len(b.Packets) {
			next = b.Packets[i+1].Offset
		}
		if end == next {
			continue
		}
		gap, err := h.at(ctx, end, 3)
		if err != nil {
			return err
		}
		if !slices.Contains([]string{"ID3", "TAG", "APE"}, string(gap)) {
			return damagedSound("no packet starts at byte %d", end)
		}
	}
	return nil
}

func (b *soundBuilder) setStream(s ffmpeg.Stream) error {
	b.Parameters, b.TimeBase = s.Parameters, s.TimeBase
	if !ffmpeg.Allowed(b.codec()) || slices.Contains(videoCodecs, b.codec()) {
		return fmt.Errorf("the sound's codec is %q, not Opus, AAC, MP3, MP2, Vorbis, FLAC, ALAC, AC-3 or plain PCM; "+
			"convert it with `ffmpeg -i FILE -c:v copy -c:a flac NEW.mkv`", b.codec())
	}
	if s.TimeBase[0] <= 0 || s.TimeBase[1] <= 0 {
		return damagedSound("it has no time scale")
	}
	return nil
}

func (b *soundBuilder) setHeader(header []byte) error {
	if len(b.Packets) > 0 && b.Headers[0].Bytes != string(header) {
		return fmt.Errorf("the sound's format changes at packet %d; convert the file with `ffmpeg -i FILE NEW.flac`", len(b.Packets))
	}
	b.Headers = []codecHeader{{Bytes: string(header)}}
	return nil
}

func (b *soundBuilder) addPacket(p ffmpeg.Packet) error {
	if len(b.Headers) == 0 || p.Offset < 0 || p.Size < 0 || p.Size > min(b.fileSize-p.Offset, ffmpeg.InputSize) {
		return damagedSound("packet %d lies outside the file, or is too large", len(b.Packets))
	}
	entry := packet{Offset: p.Offset, Prefix: p.Prefix, Size: int32(p.Size)}
	if p.Flags&ffmpeg.Discard != 0 {
		entry.Role = discarded
	}
	n := note{time: p.PTS, skip: max(int32(p.Skip), 0), padding: max(int32(p.Padding), 0)}
	if n.time == ffmpeg.NoTime {
		n.time = p.DTS
	}
	if b.codec() == "opus" && p.Flags&ffmpeg.Seen != 0 {
		n.count = opusSamples(byte(p.First), byte(p.First>>8))
	}
	b.Packets, b.notes = append(b.Packets, entry), append(b.notes, n)
	return nil
}

// count finds each packet's samples, which the container's times are too coarse to tell. An Opus packet states them,
// and all AAC packets have as many as the first. The other codecs are decoded to the end.
func (b *soundBuilder) count(ctx context.Context, h *helper, in Input) error {
	if b.codec() == "opus" {
		return b.readOpusHeader()
	}
	last := int32(len(b.Packets) - 1)
	if b.Counted = b.codec() != "aac"; !b.Counted {
		last = 0
	}
	if err := cmp.Or(feedSound(ctx, h, in, &b.track, 0, last, b), b.fault); err != nil {
		return err
	}
	for i := int(last) + 1; i < len(b.notes); i++ {
		if b.Packets[i].Size > 0 {
			b.notes[i].count = b.notes[0].count
		}
	}
	if first := &b.notes[0]; b.codec() == "vorbis" {
		first.skip = first.count // It only primes the decoder, and old versions give nothing for it.
	}
	return nil
}

// Samples implements ffmpeg.SoundReceiver.
func (b *soundBuilder) Samples(s ffmpeg.Samples) {
	if b.Rendering.Channels == 0 {
		b.Rendering.Rate, b.Rendering.Channels = s.Rate, s.Channels
	}
	b.fault = cmp.Or(b.fault, b.Rendering.check(s))
	if s.Tag >= 0 && s.Tag < int64(len(b.notes)) {
		n := &b.notes[s.Tag]
		n.count = int32(min(int(n.count)+s.Count, math.MaxInt32))
	}
}

// Rejected implements ffmpeg.SoundReceiver.
func (b *soundBuilder) Rejected(tag int64, reason string) {
	b.fault = cmp.Or(b.fault, damagedSound("packet %d: %s", tag, reason))
}

const opusRate = 48000

// opusSamples reads a packet's table of contents (RFC 6716, section 3.1).
func opusSamples(first, second byte) int32 {
	config, frames := first>>3, [4]int32{1, 2, 2, int32(second & 0x3f)}[first&3]
	switch {
	case config < 12:
		return frames * [4]int32{480, 960, 1920, 2880}[config&3]
	case config < 16:
		return frames * 480 << (config & 1)
	}
	return frames * 120 << (config & 3)
}

func (b *soundBuilder) readOpusHeader() error {
	const headerSize, channelsAt, delayAt = 19, 9, 10
	header := []byte(b.Headers[0].Bytes)
	if len(header) < headerSize || header[channelsAt] == 0 {
		return damagedSound("it has no Opus header")
	}
	b.Rendering.Rate, b.Rendering.Channels = opusRate, int(header[channelsAt])
	b.Parameters.SampleRate, b.Parameters.Channels = opusRate, int64(header[channelsAt])
	b.notes[0].skip = cmp.Or(b.notes[0].skip, int32(binary.LittleEndian.Uint16(header[delayAt:])))
	return nil
}

// readOgg needs no demuxer of FFmpeg's, which would not say where a packet that runs over several pages lies.
func (b *soundBuilder) readOgg(data []byte) error {
	const headerCount = 2
	tags := max(bytes.Index(data, []byte("OggS")), 0)
	all, serial, err := ogg.Stream(data[tags:], ogg.Opus)
	switch {
	case err != nil:
		return fmt.Errorf("cannot decode Ogg: %w", err)
	case len(all) <= headerCount:
		return errNoSamples
	case len(all)-headerCount > MaxFrames:
		return fmt.Errorf("the sound has over %d packets, which is the limit", MaxFrames)
	}
	b.Parameters = ffmpeg.Parameters{Type: ffmpeg.Audio}
	copy(b.Parameters.Codec[:], "opus")
	b.TimeBase, b.Rendering = [2]int64{1, opusRate}, rendering{InOgg: true, Serial: serial}
	b.Headers = []codecHeader{{Bytes: string(all[0].Data)}}
	all = all[headerCount:]
	b.Packets, b.notes = make([]packet, len(all)), make([]note, len(all))
	var position, padding int64
	for i, p := range all {
		b.Packets[i] = packet{Offset: int64(tags) + p.Start, Size: int32(p.End - p.Start), Order: int32(p.Rank)}
		b.notes[i].time = ffmpeg.NoTime
		if len(p.Data) > 0 {
			b.notes[i].count = opusSamples(p.Data[0], p.Data[min(1, len(p.Data)-1)])
		}
		if position += int64(b.notes[i].count); p.Position >= 0 {
			position, padding = p.Position, position-p.Position
		}
	}
	// The last page's position ends the sound.
	for i := len(all) - 1; i >= 0 && padding > 0; i-- {
		b.notes[i].padding = int32(min(padding, int64(b.notes[i].count)))
		padding -= int64(b.notes[i].padding)
	}
	return b.readOpusHeader()
}

// finish trims as FFmpeg's decoders do. A new piece starts after a trim, and where the times jump.
func (b *soundBuilder) finish() (*Table, error) {
	const leastJump = 0.05 // seconds
	r := &b.Rendering
	if r.Rate < 1 {
		return nil, errNoSamples
	}
	b.Ticks = make([]int64, len(b.notes)+1)
	rate, tick := float64(r.Rate), float64(b.TimeBase[0])/float64(b.TimeBase[1])
	var skip int32
	var clock float64 // when the next sample is due
	for i, n := range b.notes {
		b.Ticks[i+1] = b.Ticks[i] + int64(n.count)
		skip = cmp.Or(n.skip, skip)
		skipped := min(skip, n.count)
		skip -= skipped
		p := piece{Start: b.Ticks[i] + int64(skipped), Length: int64(n.count - skipped), Time: clock}
		if int64(n.padding) <= p.Length {
			p.Length -= int64(n.padding)
		}
		if p.Length == 0 || b.Packets[i].Role == discarded {
			continue
		}
		last := len(r.Pieces) - 1
		// Matroska rounds to milliseconds, so a start within one tick of 0 is at 0.
		stated := float64(float64(n.time)*tick) + float64(skipped)/rate
		if off := math.Abs(stated - clock); n.time != ffmpeg.NoTime && (off > max(leastJump, tick) || last < 0 && off >= tick) {
			p.Time = stated
		}
		if last >= 0 && p.Time == clock && p.Start == r.Pieces[last].Start+r.Pieces[last].Length {
			r.Pieces[last].Length += p.Length
		} else {
			r.Pieces = append(r.Pieces, p)
		}
		clock = p.Time + float64(p.Length)/rate
	}
	if len(r.Pieces) == 0 {
		return nil, errNoSamples
	}
	return &Table{track: b.track}, nil
}
