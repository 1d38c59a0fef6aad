package ffmpeg

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// decoders has FFmpeg's decoders for each codec that is allowed, best first. Its own for AV1 needs a graphics card.
var decoders = map[string][]string{
	"h264": {"h264"}, "hevc": {"hevc"}, "vp8": {"vp8"}, "vp9": {"vp9"}, "av1": {"libdav1d", "libaom-av1"},
	"mpeg4": {"mpeg4"}, "mjpeg": {"mjpeg"},

	"opus": {"opus"}, "aac": {"aac"}, "mp3": {"mp3float"}, "mp2": {"mp2"}, "vorbis": {"vorbis"}, "flac": {"flac"}, "alac": {"alac"},
	"ac3": {"ac3"}, "eac3": {"eac3"}, "pcm_u8": {"pcm_u8"}, "pcm_s16le": {"pcm_s16le"}, "pcm_s16be": {"pcm_s16be"},
	"pcm_s24le": {"pcm_s24le"}, "pcm_s24be": {"pcm_s24be"}, "pcm_s32le": {"pcm_s32le"}, "pcm_f32le": {"pcm_f32le"},
}

// Allowed reports whether a codec may be decoded.
func Allowed(codec string) bool { return decoders[codec] != nil }

func decoderNames() []string { return slices.Concat(slices.Collect(maps.Values(decoders))...) }

func (p *Process) decoderOf(codec string) string {
	for _, name := range decoders[codec] {
		if slices.Contains(p.decoders, name) {
			return name
		}
	}
	return ""
}

// Missing lists the allowed codecs that this build of FFmpeg cannot decode.
func (p *Process) Missing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(decoders)), func(codec string) bool { return p.decoderOf(codec) != "" })
}

// MissingDecoder names a codec that this build of FFmpeg cannot decode.
type MissingDecoder string

func (codec MissingDecoder) Error() string {
	return fmt.Sprintf("this build of FFmpeg has no decoder for %s; %s", string(codec), InstallAdvice)
}

// Decoder says how to decode a stream. It is comparable.
type Decoder struct {
	Parameters
	Extradata string
	// Delay is how many frames to hold back, so that they come out in order.
	Delay      int64
	MostPixels int64
	// Strict refuses a packet at the first fault.
	Strict bool
}

// Open replaces the helper's decoder. It overwrites the input area.
func (p *Process) Open(ctx context.Context, d Decoder) error {
	name := p.decoderOf(d.Codec.String())
	if name == "" {
		return MissingDecoder(d.Codec.String())
	}
	request := openRequest{Parameters: d.Parameters, name: nameOf(name), extradataSize: int64(len(d.Extradata)), delay: d.Delay, mostPixels: d.MostPixels}
	if d.Strict {
		request.strict = 1
	}
	copy(p.Input(0, request.extradataSize), d.Extradata)
	p.send(kindOpen, bytesOf(request))
	return p.events(ctx, func(kind, []byte) error { return nil })
}

// Frame is a picture that the decoder gave.
type Frame struct {
	Tag            int64
	Intra, Damaged bool

	// The rest is set only if the frame is Wanted. Planes lie in shared memory, and 64 bytes of capacity follow each.
	Planes                               [3][]byte
	Strides                              [3]int
	Width, Height, Depth, ShiftX, ShiftY int
	FullRange                            bool
	Primaries, Transfer, Matrix, Siting  int
}

// Receiver gets what comes of the packets that are fed.
type Receiver interface {
	// Frame must keep nothing of f.
	Frame(f *Frame)
	// Logged gets an error from FFmpeg's log, which may be harmless.
	Logged(tag int64, text string)
	Rejected(tag int64, reason string)
}

// Feed decodes up to MostFed packets. Their frames may come only in a later call.
func (p *Process) Feed(ctx context.Context, packets []Fed, r Receiver) error {
	var frame Frame
	p.send(kindFeed, bytesOf(packets...))
	return p.events(ctx, func(k kind, body []byte) error {
		switch k {
		case kindLogged:
			r.Logged(taggedText(body))
		case kindRejected:
			r.Rejected(taggedText(body))
		case kindFrame:
			e := parse[frameEvent](body)
			frame = Frame{Tag: e.tag, Intra: e.intra != 0, Damaged: e.damaged != 0}
			if e.planes != 0 && !p.viewPlanes(e, &frame) {
				return p.malformed()
			}
			r.Frame(&frame)
		case kindFull:
			p.send(kindResume, nil)
		default:
			return p.malformed()
		}
		return nil
	})
}

// viewPlanes reports whether the event makes sense.
func (p *Process) viewPlanes(e frameEvent, f *Frame) bool {
	within := func(n, least, most int64) bool { return n >= least && n <= most }
	const longestSide = 1 << 20
	if e.planes != 1 && e.planes != 3 || !within(e.width, 1, longestSide) || !within(e.height, 1, longestSide) ||
		!within(e.depth, 8, 16) || !within(e.shiftX, 0, 2) || !within(e.shiftY, 0, 2) || !within(e.at, 0, outputSize) {
		return false
	}
	f.Width, f.Height, f.Depth = int(e.width), int(e.height), int(e.depth)
	f.ShiftX, f.ShiftY, f.FullRange = int(e.shiftX), int(e.shiftY), e.fullRange != 0
	f.Primaries, f.Transfer, f.Matrix, f.Siting = int(e.primaries), int(e.transfer), int(e.matrix), int(e.siting)
	at := e.at
	width, height := e.width, e.height
	for i := range e.planes {
		stride := width * ((e.depth + 7) / 8)
		end := at + stride*height
		if end+planePadding > outputSize {
			return false
		}
		f.Planes[i], f.Strides[i] = p.shared[InputSize:][at:end:end+planePadding], int(stride)
		at = (end + 2*planePadding - 1) / planePadding * planePadding
		width, height = -(-e.width >> e.shiftX), -(-e.height >> e.shiftY)
	}
	p.outputUsed = max(p.outputUsed, at)
	return true
}
