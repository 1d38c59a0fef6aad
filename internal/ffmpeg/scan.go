package ffmpeg

import (
	"cmp"
	"context"
)

// MediaType is a kind of stream, in FFmpeg's numbers.
type MediaType int64

// The types of moving pictures and of sound.
const (
	Video MediaType = iota
	Audio
)

// Scan asks for the packets of a file's first stream of a type.
type Scan struct {
	// Demuxer is FFmpeg's name for the container. No other is tried.
	Demuxer     string
	Type        MediaType
	Size        int64
	MostPackets int64
	// ReadAt fills all of p, or fails.
	ReadAt func(p []byte, offset int64) error

	// Stream is called first, and not at all if the file has no such stream.
	Stream func(Stream) error
	// Extradata gets the codec's header, before the first packet and before any other where it changes.
	Extradata func([]byte) error
	Packet    func(Packet) error
	// Logged gets the demuxer's errors, after which it may have left packets out.
	Logged func(text string)
}

// Scan lists packets. It reads all of most containers, and of MP4 only the header and the first packets.
func (p *Process) Scan(ctx context.Context, s Scan) error {
	var failed error // After it, the helper is refused all reads until it gives up.
	var last window
	var packets int64
	var fetched int64 // since the last packet
	p.send(kindScan, bytesOf(scanRequest{nameOf(s.Demuxer), s.Size, int64(s.Type), s.MostPackets}))
	err := p.events(ctx, func(k kind, body []byte) error {
		if k == kindPacket {
			packets, fetched = packets+1, 0
		}
		switch {
		case packets > s.MostPackets+1:
			return p.malformed()
		case fetched > 4*s.Size+64<<20:
			return Failure("the demuxer reads in circles")
		case k == kindRead && failed == nil:
			asked := parse[window](body)
			if asked.offset < 0 || asked.offset >= s.Size {
				return p.malformed()
			}
			last = last.next(asked, s.Size)
			fetched += last.length
			if failed = s.ReadAt(p.Input(last.at, last.length), last.offset); failed != nil {
				last = window{}
			}
			p.send(kindResume, bytesOf(last))
		case k == kindRead:
			p.send(kindResume, bytesOf(window{}))
		case failed != nil:
		case k == kindStream:
			failed = s.Stream(parse[Stream](body))
		case k == kindExtradata:
			failed = s.Extradata(body)
		case k == kindPacket:
			failed = s.Packet(parse[Packet](body))
		case k == kindLogged:
			_, text := taggedText(body)
			s.Logged(text)
		default:
			return p.malformed()
		}
		return nil
	})
	return cmp.Or(failed, err)
}

// next is the window to read after w. Windows grow while the demuxer reads on, and take turns at two places,
// since the helper looks back into the one before.
func (w window) next(asked window, fileSize int64) window {
	const smallest, largest = 32 << 10, 4 << 20
	length := max(asked.length, smallest)
	if asked.offset == w.offset+w.length {
		length = max(length, 2*w.length)
	}
	return window{offset: asked.offset, length: min(length, largest, fileSize-asked.offset), at: largest - w.at}
}
