package ffmpeg

import (
	"bytes"
	"unsafe"
)

// This file mirrors helper.h, which describes the protocol.

type kind int32

const (
	kindScan kind = iota + 1
	kindOpen
	kindFeed
	kindResume
	kindDone
	kindFailed
	kindRead
	kindStream
	kindExtradata
	kindPacket
	kindFrame
	kindFull
	kindLogged
	kindRejected
	kindSamples
)

type header struct {
	kind kind
	size int32
}

const (
	// InputSize is the size of the area from which the helper takes packets.
	InputSize    = 128 << 20
	outputSize   = 400 << 20
	planePadding = 64
	// MostFed is the most packets in one call of Feed.
	MostFed = 1024
)

// Name is a C string.
type Name [32]byte

func nameOf(text string) (n Name) {
	copy(n[:len(n)-1], text)
	return n
}

func (n Name) String() string {
	text, _, _ := bytes.Cut(n[:], []byte{0})
	return string(text)
}

type scanRequest struct {
	demuxer                          Name
	fileSize, mediaType, mostPackets int64
}

type window struct{ offset, length, at int64 }

// Parameters are what a container says of a stream's codec, in FFmpeg's numbers.
type Parameters struct {
	Codec                                      Name
	Tag, Width, Height, FieldOrder             int64
	Range, Primaries, Transfer, Matrix, Siting int64
	Type                                       MediaType
	SampleRate, Channels                       int64
}

// Stream describes a stream.
type Stream struct {
	Parameters
	// TimeBase is the seconds of one tick, as a fraction.
	TimeBase [2]int64
	// Display is the matrix that turns a picture for display, as MP4 has it, or zeros.
	Display [9]int64
}

// The flags of a Packet.
const (
	Key     = 1 << iota // the container says that decoding can start here
	Discard             // an edit list hides its frame
	Seen                // its bytes were read
	Parsed              // its picture's header was read, which gives the remaining flags
	Intra
	Bidirectional
	Field
)

// NoTime stands for a time that the container does not give.
const NoTime = -1 << 63

// Packet is one packet of a Stream. Its bytes are the Prefix, and then Size bytes of the file from Offset on.
type Packet struct {
	PTS, DTS, Duration, Offset, Size, Flags int64
	// Prefix has up to 7 bytes, from the lowest on, and their number in the highest.
	Prefix int64
	// First and Last are its first two bytes, from the lowest on, and its last, if it was Seen.
	First, Last int64
	// Skip is the samples to drop from its start on, which may be more than it has, and Padding those at its end.
	Skip, Padding int64
	// PictureNumber rises in the order of display. It and the size are known if the packet was Parsed.
	PictureNumber, Width, Height int64
}

type openRequest struct {
	Parameters
	name                                     Name
	extradataSize, delay, mostPixels, strict int64
}

// The flags of a Fed.
const (
	Wanted = 1 << iota // its frame is to come with its planes
	Drain              // it is no packet: the decoder gives all frames that it holds, and is reset
	// Recovered, with Drain, vouches that H.264 was started at a recovery point. Before FFmpeg 7 the decoder forgets
	// that when it is drained, and drops the frames.
	Recovered
)

// Fed is a packet to decode, at a place in the input area. Its frame will have its Tag.
type Fed struct{ Tag, At, Size, Prefix, Flags int64 }

type frameEvent struct {
	tag, intra, damaged, planes, at                int64
	width, height, depth, shiftX, shiftY           int64
	fullRange, primaries, transfer, matrix, siting int64
}

// bytesOf views values that hold no pointers.
func bytesOf[T any](values ...T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(one)))
}

// parse copies the start of a body into a value that holds no pointers. Missing bytes are zeros.
func parse[T any](body []byte) T {
	var value [1]T
	copy(bytesOf(value[:]...), body)
	return value[0]
}
