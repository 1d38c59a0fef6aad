package ffmpeg

import (
	"context"
	"unsafe"
)

// Samples is sound that the decoder gave while it had the packet with this Tag.
type Samples struct {
	Tag                   int64
	Rate, Channels, Count int
	// Values is channel x time. It lies in shared memory.
	Values []float32
}

// SoundReceiver gets what comes of the packets of sound that are fed.
type SoundReceiver interface {
	// Samples must not keep the Values.
	Samples(s Samples)
	Rejected(tag int64, reason string)
}

type samplesEvent struct{ tag, at, rate, channels, count int64 }

// FeedSound is Feed for a decoder of sound. Nothing is trimmed.
func (p *Process) FeedSound(ctx context.Context, packets []Fed, r SoundReceiver) error {
	const valueSize, mostChannels = 4, 1 << 10
	p.send(kindFeed, bytesOf(packets...))
	return p.events(ctx, func(k kind, body []byte) error {
		switch k {
		case kindLogged:
		case kindRejected:
			r.Rejected(taggedText(body))
		case kindSamples:
			e := parse[samplesEvent](body)
			if e.at < 0 || e.at >= outputSize || e.at%valueSize != 0 || e.channels < 1 || e.channels > mostChannels ||
				e.count < 0 || e.count > (outputSize-e.at)/valueSize/e.channels {
				return p.malformed()
			}
			values := unsafe.Slice((*float32)(unsafe.Pointer(&p.shared[InputSize+e.at])), e.channels*e.count)
			p.outputUsed = max(p.outputUsed, e.at+valueSize*int64(len(values)))
			r.Samples(Samples{Tag: e.tag, Rate: int(e.rate), Channels: int(e.channels), Count: int(e.count), Values: values})
		case kindFull:
			p.send(kindResume, nil)
		default:
			return p.malformed()
		}
		return nil
	})
}
