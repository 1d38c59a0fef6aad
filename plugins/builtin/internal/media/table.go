package media

import (
	"slices"
	"sort"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

// Table lists the frames of a file's first video stream. It never changes.
type Table struct {
	// Width and Height are as the headers state them, before rotation. A Frame's own may differ.
	Width, Height int
	// To be shown, a frame is flipped left to right if it is Mirrored, and then turned clockwise by Rotation degrees.
	Rotation int
	Mirrored bool

	track
}

// track is the rest of a Table. Its fields are exported for encoding/gob.
type track struct {
	Parameters ffmpeg.Parameters
	// Headers has the codec's header, and another wherever that changes.
	Headers []codecHeader
	// Packets are in the order of decoding.
	Packets []packet
	// Keys are the packets at which decoding may be able to start, and Frames has the packet of each frame.
	Keys, Frames []int32
	// Ticks has the time of each frame, and then the end. A tick is TimeBase seconds, as a fraction.
	Ticks    []int64
	TimeBase [2]int64
	// Delay is how many frames a decoder must hold back to give them in order.
	Delay int64
	// Packed means that a packet may hold the picture of a later one, so that none can be left out.
	Packed bool
	// Unchecked means that the times show no reordering, which the pictures were not all read to confirm. Some
	// muxers write such times whatever the order.
	Unchecked bool
	// Counted means that packets had to be decoded to list the frames.
	Counted bool
	// Rendering is set for a stream of sound.
	Rendering rendering
}

type codecHeader struct {
	First int32 // packet
	Bytes string
}

type packet struct {
	Offset, Prefix int64
	Size           int32
	// Order rises in the order of display.
	Order int32
	Role  role
}

// role says what comes of a packet in a plain decode.
type role uint8

const (
	shown     role = iota
	discarded      // a frame that an edit list hides
	frameless      // no frame: a second field, a hidden reference, a placeholder, or what precedes the first keyframe
)

// Len is the number of frames, which is at least 1.
func (t *Table) Len() int { return len(t.Frames) }

// Time is when frame n is shown, in the file's own seconds, which need not start at 0.
func (t *Table) Time(n int) float64 {
	return float64(t.Ticks[n]) * float64(t.TimeBase[0]) / float64(t.TimeBase[1])
}

// End is when the last frame stops being shown.
func (t *Table) End() float64 { return t.Time(t.Len()) }

// At is the frame on show at a time. Before the first it is the first, and after the last the last.
func (t *Table) At(seconds float64) int {
	return max(sort.Search(t.Len(), func(n int) bool { return t.Time(n) > seconds })-1, 0)
}

// Rate is the average number of frames in a second.
func (t *Table) Rate() float64 { return float64(t.Len()) / (t.End() - t.Time(0)) }

func (t *track) codec() string { return t.Parameters.Codec.String() }

func (t *track) memory() int64 {
	size := int(unsafe.Sizeof(Table{})) + cap(t.Packets)*int(unsafe.Sizeof(packet{})) + 4*(cap(t.Keys)+cap(t.Frames)) + 8*cap(t.Ticks)
	size += cap(t.Rendering.Pieces) * int(unsafe.Sizeof(piece{}))
	for _, h := range t.Headers {
		size += len(h.Bytes)
	}
	return int64(size)
}

// headerAt is the codec's header for a packet.
func (t *track) headerAt(p int32) string {
	return t.Headers[sort.Search(len(t.Headers), func(i int) bool { return t.Headers[i].First > p })-1].Bytes
}

// startFor is the nearest keyframe from which packet p can be decoded, or the one that lies back keyframes before
// that. A frame that follows a keyframe in the file but is shown before it, as in an open group of pictures,
// needs the keyframe before.
func (t *track) startFor(p int32, back int) int32 {
	i, isKey := slices.BinarySearch(t.Keys, p)
	if !isKey {
		i--
	}
	if i -= back; i < 0 {
		return 0
	}
	for i > 0 && t.Packets[t.Keys[i]].Order > t.Packets[p].Order {
		i--
	}
	return t.Keys[i]
}

// primerFor is the packet that a decoder must have seen before it starts at another, if there is one.
func (t *track) primerFor(first int32) (primer int32, needed bool) {
	if len(t.Keys) == 0 || first <= t.Keys[0] {
		return 0, false
	}
	header := t.headerAt(first)
	return t.Keys[0], header == t.headerAt(t.Keys[0]) && syntaxOf(t.codec(), header).primed
}

// spanOf is the range of the file that holds the packets from first on, as far as one read should go, and at most up
// to last. Next is the packet after those.
func (t *track) spanOf(first, last int32) (s span, next int32) {
	const longestRead = 8 << 20
	s.start, s.end = t.Packets[first].Offset, t.Packets[first].Offset
	for next = first; next <= last && next-first < ffmpeg.MostFed-1; next++ {
		p := t.Packets[next]
		end := p.Offset + int64(p.Size)
		if next > first && (p.Offset < s.end || p.Offset-s.end > longestGap || end-s.start > longestRead) {
			break
		}
		s.end = end
	}
	return s, next
}

// endFor is the last packet that the frame of packet p may need, such as its second field.
func (t *track) endFor(p int32) int32 {
	for int(p)+1 < len(t.Packets) && t.Packets[p+1].Role == frameless {
		p++
	}
	return p
}
