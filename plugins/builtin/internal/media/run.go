package media

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// errBadStart means that decoding must start further back.
var errBadStart = errors.New("the first packet is no keyframe")

// run is one stretch of packets, decoded from a keyframe. It checks all that comes out against the table: every packet
// that is fed must give a sound frame, in its order.
type run struct {
	track       *track
	first, last int32
	frames      []int // the wanted ones
	each        func(int, *Frame) error

	// states has a state for each packet from first on.
	states    []state
	delivered int
	start     traits // of the first packet
	// started means that the keyframe has come out. Until then, a fault may only show that it is none.
	started, badStart bool
	lastOrder         int32
	// fault is the first thing that went wrong. If that was an error from each, it is the refusal too.
	fault, refusal error
	complaint      string // the first line that FFmpeg has logged
	frame          Frame
}

type state uint8

const (
	wanted state = 1 << iota
	awaited
)

// newRun covers the first of the frames, and as many more as are not cheaper to reach from a keyframe of their own.
func newRun(t *track, frames []int, back int, each func(int, *Frame) error) *run {
	r := &run{track: t, first: t.startFor(t.Frames[frames[0]], back), each: each, lastOrder: -1}
	r.last = r.first
	header, count := t.headerAt(r.first), 0
	for ; count < len(frames); count++ {
		p := t.Frames[frames[count]]
		start := t.startFor(p, back)
		if count > 0 && (start < r.first || start > r.last+1 || t.headerAt(start) != header) {
			break
		}
		r.last = max(r.last, t.endFor(p))
	}
	// If the last frame is out of order, the packet after it shows that.
	if _, isKey := slices.BinarySearch(t.Keys, r.last+1); t.Unchecked && !isKey && int(r.last)+1 < len(t.Packets) {
		r.last++
	}
	r.frames, r.states = frames[:count], make([]state, r.last-r.first+1)
	for _, n := range r.frames {
		r.states[t.Frames[n]-r.first] = wanted
	}
	return r
}

func (r *run) decode(ctx context.Context, f *feeder) error {
	decoder, err := f.open(ctx, r.first)
	reusable := f.syntax.reusable()
	for next := r.first; err == nil && next <= r.last && !r.badStart && (r.fault == nil || !r.started); {
		if next, err = f.load(ctx, next, r.last); err != nil {
			break
		}
		reusable = r.choose(f) && reusable
		if next > r.last {
			f.drain(r.start.recovers)
		}
		if !r.badStart {
			err = f.send(ctx, r)
		}
	}
	if err = cmp.Or(err, r.verdict()); err == nil && reusable {
		f.helper.ready = decoder
	}
	return err
}

// choose marks the wanted packets of the batch, and takes out those that nothing needs. It reports whether all that
// remain are stateless.
func (r *run) choose(f *feeder) (stateless bool) {
	all := make([]traits, len(f.batch))
	for i, p := range f.batch {
		all[i] = f.inspect(p)
		f.syntax.topLayer = max(f.syntax.topLayer, all[i].layer)
	}
	kept := f.batch[:0]
	stateless = true
	for i, fed := range f.batch {
		p, t := int32(fed.Tag), all[i]
		if p == r.first {
			r.start, r.badStart = t, t.dependent
		}
		if r.states[p-r.first]&wanted != 0 {
			fed.Flags = ffmpeg.Wanted
		} else if t.disposable && t.layer == f.syntax.topLayer && r.standsAlone(p) {
			continue
		}
		if r.matters(p) {
			r.states[p-r.first] |= awaited
		}
		kept, stateless = append(kept, fed), stateless && t.stateless
	}
	f.batch = kept
	return stateless
}

// standsAlone reports whether a packet is a whole frame, and no more.
func (r *run) standsAlone(p int32) bool {
	return p != r.first && !r.track.Packed && !r.track.Unchecked && r.track.Packets[p].Role != frameless && r.track.endFor(p) == p
}

// matters reports whether a packet of the run must give a sound frame. Those that are shown before the keyframe need not.
func (r *run) matters(p int32) bool {
	if r.states[p-r.first]&wanted != 0 {
		return true
	}
	packets := r.track.Packets
	return packets[p].Role != frameless && packets[p].Order >= packets[r.first].Order
}

func (r *run) holds(tag int64) bool { return tag >= int64(r.first) && tag <= int64(r.last) }

// Frame implements ffmpeg.Receiver.
func (r *run) Frame(f *ffmpeg.Frame) {
	p := int32(f.Tag)
	if !r.holds(f.Tag) || r.states[p-r.first]&awaited == 0 {
		return
	}
	r.states[p-r.first] &^= awaited
	packets := r.track.Packets
	// The stream's own first keyframe may have leading pictures that need nothing before it.
	isLeading := packets[p].Order < packets[r.first].Order
	if !r.started && !isLeading {
		r.started = p == r.first && f.Intra && !f.Damaged && !r.badStart
		r.badStart = !r.started
	}
	if f.Damaged {
		r.fail(p, "the decoder had to patch it up")
	}
	if packets[p].Role == shown {
		if packets[p].Order < r.lastOrder {
			r.fail(p, "its time is out of order; convert the file with `ffmpeg -i FILE NEW.mp4`")
		}
		r.lastOrder = packets[p].Order
	}
	if r.states[p-r.first]&wanted != 0 && r.fault == nil && !r.badStart {
		r.deliver(p, f)
	}
}

func (r *run) deliver(p int32, f *ffmpeg.Frame) {
	n := r.frames[r.delivered]
	if r.track.Frames[n] != p || f.Planes[0] == nil {
		r.fail(r.track.Frames[n], "it gives no frame")
		return
	}
	r.frame = frameOf(f)
	r.refusal = r.each(n, &r.frame)
	r.fault = r.refusal
	r.delivered++
}

// signsOfDamage are what FFmpeg logs for a picture that it goes on to give as if it were sound.
var signsOfDamage = []string{"decode_slice_header error", "error while decoding MB", "Could not find ref with POC"}

// Logged implements ffmpeg.Receiver.
func (r *run) Logged(tag int64, text string) {
	if r.holds(tag) && r.matters(int32(tag)) {
		r.complaint = cmp.Or(r.complaint, text)
		if slices.ContainsFunc(signsOfDamage, func(sign string) bool { return strings.Contains(text, sign) }) {
			r.Rejected(tag, text)
		}
	}
}

// Rejected implements ffmpeg.Receiver.
func (r *run) Rejected(tag int64, reason string) {
	if !r.holds(tag) {
		tag = int64(r.last)
	}
	if p := int32(tag); r.matters(p) {
		r.badStart = r.badStart || p == r.first
		r.fail(p, reason)
	}
}

func (r *run) fail(p int32, reason string) {
	if r.complaint != "" && r.complaint != reason {
		reason += " (" + r.complaint + ")"
	}
	r.fault = cmp.Or(r.fault, damaged("packet %d: %s", p, reason))
}

func (r *run) verdict() error {
	// H.264's decoder guesses whether it can start at a picture that does not say so, and may change its mind.
	guessed := r.track.codec() == "h264" && !r.start.refreshes && !r.start.recovers
	incomplete := r.delivered < len(r.frames) && r.refusal == nil
	if r.first > 0 && incomplete && (r.badStart || !r.started || guessed) {
		return errBadStart
	}
	if r.badStart || !r.started {
		r.fail(r.first, "it is no keyframe, and none comes before the frames that are wanted")
	}
	if missing := slices.IndexFunc(r.states, func(s state) bool { return s&awaited != 0 }); missing >= 0 {
		r.fail(r.first+int32(missing), "it gives no frame")
	}
	if r.delivered < len(r.frames) {
		r.fail(r.track.Frames[r.frames[r.delivered]], "it gives no frame")
	}
	return r.fault
}
