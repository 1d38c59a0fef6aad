package mp3

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

// header is the first four bytes of a frame.
type header uint32

func headerAt(data []byte, at int) header {
	if at+4 > len(data) {
		return 0
	}
	return header(binary.BigEndian.Uint32(data[at:]))
}

func (h header) field(shift, bits int) int { return int(h) >> shift & (1<<bits - 1) }

// synced reports whether h is a header of any layer and bit rate.
func (h header) synced() bool {
	return h>>21 == 0x7ff && h.field(19, 2) != 1 && h.field(17, 2) != 0 && h.field(12, 4) != 15 && h.field(10, 2) != 3
}

func (h header) layer() int       { return 4 - h.field(17, 2) }
func (h header) freeFormat() bool { return h.field(12, 4) == 0 }
func (h header) valid() bool      { return h.synced() && h.layer() == 3 && !h.freeFormat() }
func (h header) mpeg1() bool      { return h.field(19, 2) == 3 }
func (h header) midSide() bool    { return h.field(6, 2) == 1 && h.field(5, 1) == 1 }
func (h header) intensity() bool  { return h.field(6, 2) == 1 && h.field(4, 1) == 1 }
func (h header) granules() int    { return 1 + h.field(19, 2)/3 }
func (h header) samples() int     { return h.granules() * granuleSize }
func (h header) channels() int    { return 2 - h.field(6, 2)/3 }

func (h header) rate() int {
	return [4]int{44100, 48000, 32000}[h.field(10, 2)] >> [4]int{2, 0, 1, 0}[h.field(19, 2)]
}

// continues reports whether h may follow first in one stream.
func (h header) continues(first header) bool {
	return h.valid() && h.rate() == first.rate() && h.channels() == first.channels()
}

var kilobits = [2][16]int{
	{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
	{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
}

func (h header) size() int {
	return h.granules()*granuleSize/8*1000*kilobits[h.granules()-1][h.field(12, 4)]/h.rate() + h.field(9, 1)
}

// sideStart is where the side information starts, after a checksum if there is one.
func (h header) sideStart() int { return 6 - 2*h.field(16, 1) }
func (h header) sideSize() int  { return [2][2]int{{9, 17}, {17, 32}}[h.granules()-1][h.channels()-1] }

// resync finds the next place where frames follow each other, or one ends the data. A lone header
// is likely to be chance, as in a tag's cover picture.
func resync(data []byte, from, limit int) (at int, found bool) {
	const run = 3
	for at = from; at < min(limit, len(data)); at++ {
		first, next := headerAt(data, at), at
		for n := 1; first.valid() && headerAt(data, next).continues(first); n++ {
			if next += headerAt(data, next).size(); n == run || next == len(data) || n > 1 && next > len(data) {
				return at, true
			}
		}
	}
	return 0, false
}

// Sniff reports whether data, after any ID3 tag, looks like MPEG audio.
func Sniff(data []byte) bool {
	const longestJunk = 8192
	_, found := resync(data, 0, longestJunk)
	return found || headerAt(data, 0).synced()
}

// split appends the stream's frames, and skips whatever else lies between them, and a last one that is cut.
func split(frames [][]byte, data []byte) ([][]byte, error) {
	at, found := resync(data, 0, len(data))
	if h := headerAt(data, 0); !found || at > 0 && h.synced() {
		switch {
		case h.synced() && h.layer() != 3:
			return nil, fmt.Errorf("MPEG layer %d is not supported; convert the file to MP3 or FLAC", h.layer())
		case h.synced() && h.freeFormat():
			return nil, errors.New("a free-format bit rate is not supported; convert the file")
		case !h.valid():
			return nil, errors.New("the file has no frames")
		case !found:
			at, found = 0, true
		}
	}
	first := headerAt(data, at)
	for found {
		h := headerAt(data, at)
		switch {
		case !h.continues(first):
			return nil, fmt.Errorf("the sample rate or the number of channels changes at byte %d", at)
		case at+h.size() > len(data) && len(frames) == 0:
			return nil, bitstream.ErrTruncated
		case at+h.size() > len(data):
			return frames, nil
		}
		frames = append(frames, data[at:at+h.size()])
		if at += h.size(); !headerAt(data, at).continues(first) {
			at, found = resync(data, at, len(data))
		}
	}
	return frames, nil
}

// gapless drops a leading frame that only describes the stream. It returns the samples that the
// encoder and the decoder add at each end, where that frame tells.
func gapless(frames [][]byte) (audio [][]byte, head, tail int, err error) {
	// A file that lacks more frames than mostMissing was cut, and would not match its transcript.
	const decoderDelay, mostMissing = 529, 3
	h := headerAt(frames[0], 0)
	if bytes.HasPrefix(frames[0][min(36, len(frames[0])):], []byte("VBRI")) {
		return frames[1:], 0, 0, nil
	}
	// The tag's place does not allow for a checksum.
	r := bitstream.Reader{Data: frames[0][4+h.sideSize():]}
	if !bytes.HasPrefix(r.Data, []byte("Xing")) && !bytes.HasPrefix(r.Data, []byte("Info")) {
		return frames, 0, 0, nil
	}
	r.Pos, audio = 32, frames[1:]
	flags, promised := r.Bits(32), len(audio)
	if flags&1 != 0 {
		promised = r.Bits(32)
	}
	missing := max(promised-len(audio), 0)
	if missing == 1 && (flags&2 == 0 || r.Bits(32) <= byteCount(frames)) {
		missing = 0 // Some encoders count the tag's own frame.
	}
	if missing > mostMissing {
		return nil, 0, 0, fmt.Errorf("%w: it has %d of %d frames", bitstream.ErrTruncated, len(audio), promised)
	}
	r.Pos = 8 * (8 + 4*(flags&1) + 4*(flags>>1&1) + 100*(flags>>2&1) + 4*(flags>>3&1))
	if encoder := r.Bits(8); encoder == 0 {
		return audio, 0, 0, nil
	}
	r.Pos += 8 * 20
	head, tail = r.Bits(12)+decoderDelay, max(r.Bits(12)-decoderDelay-missing*h.samples(), 0)
	if promised < len(audio) { // Files were joined, and the tag knows only the first.
		tail = 0
	}
	return audio, head, tail, nil
}

func byteCount(frames [][]byte) (n int) {
	for _, frame := range frames {
		n += len(frame)
	}
	return n
}
