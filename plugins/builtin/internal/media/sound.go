package media

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/ogg"
)

// Sound lists the packets of a file's first stream of sound. Sample n is the n-th of a plain decode from the start.
type Sound struct {
	// Its Ticks count the decoder's samples before each packet, and then all of them. None is trimmed there.
	track *track
}

// rendering says what a plain decode makes of the decoder's samples.
type rendering struct {
	Rate, Channels int
	// Pieces are what is left once delay, padding and what edit lists hide are trimmed.
	Pieces []piece
	// In Ogg, a packet's Offset and Size are those of its pages, and its Order is its rank there.
	InOgg  bool
	Serial uint32
}

// piece is a range of the decoder's samples, and when it starts by the file's own clock.
type piece struct {
	Start, Length int64
	Time          float64
}

// IndexSound is Index for sound. The container is what SoundContainer gave, or empty for that of a video.
func IndexSound(ctx context.Context, in Input, container string) (Sound, error) {
	t, err := tableOf(ctx, in, "sound", func(ctx context.Context, in Input) (*Table, error) { return buildSound(ctx, in, container) })
	if err != nil {
		return Sound{}, err
	}
	return Sound{&t.track}, nil
}

// Rate is the samples in a second.
func (s Sound) Rate() int { return s.track.Rendering.Rate }

// Channels is at least 1.
func (s Sound) Channels() int { return s.track.Rendering.Channels }

// Len is the samples of one channel.
func (s Sound) Len() (n int) {
	for _, p := range s.track.Rendering.Pieces {
		n += int(p.Length)
	}
	return n
}

// Decode fills out, which is channel x time, with the samples from first on.
func (s Sound) Decode(ctx context.Context, in Input, first int, out []float32) error {
	at := int64(-first)
	for rest := s.track.Rendering.Pieces; len(rest) > 0; {
		// A jump in the times alone is no reason to start the decoder again.
		p := rest[0]
		for rest = rest[1:]; len(rest) > 0 && rest[0].Start == p.Start+p.Length; rest = rest[1:] {
			p.Length += rest[0].Length
		}
		if err := s.place(ctx, in, p, at, out); err != nil {
			return err
		}
		at += p.Length
	}
	return nil
}

// DecodeAt fills out with what is heard from a time on, by the clock of Table.Time. Where the stream has nothing, that is silence.
func (s Sound) DecodeAt(ctx context.Context, in Input, seconds float64, out []float32) error {
	clear(out)
	for _, p := range s.track.Rendering.Pieces {
		if at := math.Round((p.Time - seconds) * float64(s.Rate())); math.Abs(at) < 1<<60 {
			if err := s.place(ctx, in, p, int64(at), out); err != nil {
				return err
			}
		}
	}
	return nil
}

// place decodes what falls within out of a piece that starts at the given sample of it.
func (s Sound) place(ctx context.Context, in Input, p piece, at int64, out []float32) error {
	t, length := s.track, int64(len(out)/s.Channels())
	skip := max(-at, 0)
	w := window{track: t, from: p.Start + skip, to: p.Start + min(p.Length, length-at), stride: length}
	if w.from >= w.to {
		return nil
	}
	w.out = out[at+skip:]
	w.needed = t.packetWith(w.from)
	first, last := t.packetWith(max(w.from-t.preroll(), 0)), t.packetWith(w.to-1)
	if t.codec() == "opus" {
		// Its decoder may hold some samples back, and can only guess them if no packet follows.
		last = min(last+1, int32(len(t.Packets)-1))
	}
	// A packet of the other codecs overlaps the one before, which in Vorbis may have no samples of its own.
	first = max(first-1, 0)
	return in.withFetched(ctx, t.soundSpans(in, first, last), func(in Input) error {
		return withHelper(ctx, in.Memory, func(h *helper) error {
			w.at, w.started, w.fault = t.Ticks[first], false, nil
			if err := feedSound(ctx, h, in, t, first, last, &w); err != nil {
				return err
			}
			if w.fault == nil && w.at != t.Ticks[last+1] {
				return damagedSound("packets %d to %d do not have the samples that they should", first, last)
			}
			return w.fault
		})
	})
}

func (t *track) packetWith(sample int64) int32 {
	return int32(sort.Search(len(t.Packets), func(p int) bool { return t.Ticks[p+1] > sample }))
}

// preroll is the samples that a decoder needs to get into the state that it has in a plain decode, or close to that.
func (t *track) preroll() int64 {
	switch t.codec() {
	case "opus":
		return opusRate * 6 / 10
	case "aac":
		if t.Ticks[1] > 1024 {
			return int64(t.Rendering.Rate) // HE-AAC has the header of its upper band only now and then.
		}
	case "mp3":
		return 32 * 1152 // The smallest frames take that long to fill the bit reservoir.
	}
	return 2048
}

// soundSpanOf is spanOf for any container.
func (t *track) soundSpanOf(first, last int32) (s span, next int32) {
	if !t.Rendering.InOgg {
		return t.spanOf(first, last)
	}
	last = min(last, first+ffmpeg.MostFed-2)
	return span{start: t.Packets[first].Offset, end: t.Packets[last].Offset + int64(t.Packets[last].Size)}, last + 1
}

// soundSpans lists what to read ahead for the packets from first to last.
func (t *track) soundSpans(in Input, first, last int32) (spans []span) {
	for in.isRemote() && first <= last {
		var s span
		s, first = t.soundSpanOf(first, last)
		spans = append(spans, s)
	}
	return spans
}

// feedSound decodes the packets from first to last. It opens a new decoder, since a reset one remembers the state of its noise.
func feedSound(ctx context.Context, h *helper, in Input, t *track, first, last int32, r ffmpeg.SoundReceiver) error {
	h.ready = nil
	f := &feeder{helper: h, in: in, track: t}
	load := f.load
	if t.Rendering.InOgg {
		load = f.loadOgg
	}
	err := h.Open(ctx, ffmpeg.Decoder{Parameters: t.Parameters, Extradata: t.headerAt(first), MostPixels: MaxPixels, Strict: true})
	for first <= last && err == nil {
		if first, err = load(ctx, first, last); err == nil {
			if first > last {
				f.drain(false)
			}
			err = h.FeedSound(ctx, f.batch, r)
		}
	}
	if failure, failed := errors.AsType[ffmpeg.Failure](err); failed {
		return fmt.Errorf("cannot decode the sound: %w", failure)
	}
	return err
}

// loadOgg is load for packets that may run over several pages.
func (f *feeder) loadOgg(ctx context.Context, first, last int32) (next int32, err error) {
	s, next := f.track.soundSpanOf(first, last)
	if s.end > f.in.size() || s.end-s.start > ffmpeg.InputSize {
		return 0, damagedSound("packets %d to %d take too many bytes", first, next-1)
	}
	data, err := f.in.Read(ctx, s.start, s.end-s.start)
	if err != nil {
		return 0, err
	}
	packets, err := ogg.Part(data, f.track.Rendering.Serial, int(f.track.Packets[first].Order))
	if err != nil {
		return 0, damagedSound("%w", err)
	}
	f.batch = f.batch[:0]
	var at int64
	for i, p := range packets[:min(len(packets), int(next-first))] {
		if size := int64(len(p.Data)); size > 0 {
			copy(f.helper.Input(at, size), p.Data)
			f.batch = append(f.batch, ffmpeg.Fed{Tag: int64(first) + int64(i), At: at, Size: size})
			at += size
		}
	}
	return next, nil
}

// window is a SoundReceiver that keeps the decoder's samples in [from, to).
type window struct {
	track    *track
	from, to int64
	// out has a channel every stride values.
	out    []float32
	stride int64
	// needed is the first packet with any of those samples.
	needed int32

	at      int64
	started bool
	fault   error
}

// settling reports whether a packet may give any number of samples, as it may lack those before it. Opus packets need
// no others, but their samples may come late, so all of them are counted.
func (w *window) settling(tag int64) bool {
	return tag != drainTag && tag < int64(w.needed) && w.track.codec() != "opus"
}

// Samples implements ffmpeg.SoundReceiver.
func (w *window) Samples(s ffmpeg.Samples) {
	if w.fault != nil || w.settling(s.Tag) {
		return
	}
	if w.fault = w.track.Rendering.check(s); w.fault != nil {
		return
	}
	if !w.started && w.track.codec() != "opus" {
		w.at = w.track.Ticks[w.needed]
	}
	w.started = true
	if from, to := max(w.from, w.at), min(w.to, w.at+int64(s.Count)); from < to {
		for c := range s.Channels {
			copy(w.out[int64(c)*w.stride+from-w.from:], s.Values[c*s.Count:][from-w.at:to-w.at])
		}
	}
	w.at += int64(s.Count)
}

// Rejected implements ffmpeg.SoundReceiver.
func (w *window) Rejected(tag int64, reason string) {
	if w.fault == nil && (tag == drainTag || tag >= int64(w.needed)-1) {
		w.fault = damagedSound("packet %d: %s", tag, reason)
	}
}

func (r *rendering) check(s ffmpeg.Samples) error {
	if s.Rate != r.Rate || s.Channels != r.Channels {
		return fmt.Errorf("the sample rate or the number of channels changes at packet %d; convert the file with `ffmpeg -i FILE NEW.flac`", s.Tag)
	}
	return nil
}

func damagedSound(format string, args ...any) error {
	return fmt.Errorf("the sound is damaged: "+format, args...)
}
