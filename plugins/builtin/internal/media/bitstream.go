package media

import (
	"bytes"
	"iter"
)

// traits is what the first bytes of a packet's units tell. The zero value is the safe one.
type traits struct {
	// disposable means that no later picture rests on it, if none has a higher layer.
	disposable bool
	layer      int
	// stateless means that it brings no parameter set, which would stay in the decoder.
	stateless bool
	// dependent means that decoding cannot start here, whatever the container says.
	dependent bool
	// refreshes means that it is an H.264 IDR picture, and recovers that it says that all pictures from it on are
	// exact although it is none.
	refreshes, recovers bool
}

// syntax is how a stream's packets are laid out.
type syntax struct {
	codec string
	// lengthSize is the bytes of the length before each unit, or 0 if start codes part them.
	lengthSize int
	// topLayer is the highest temporal layer that the header admits to.
	topLayer int
	// primed means that the decoder must see the stream's first packet, wherever it starts.
	primed bool
}

func syntaxOf(codec, header string) syntax {
	s := syntax{codec: codec}
	isRecord := len(header) > 0 && header[0] == 1
	switch {
	case codec == "h264" && isRecord && len(header) > 5:
		// Old versions of x264 wrote 4:4:4 wrongly, and FFmpeg makes up for it if the first packet names one.
		const high444 = 244
		s.lengthSize, s.primed = int(header[4]&3)+1, header[5]&31 == 0 || header[1] == high444
	case codec == "hevc" && isRecord && len(header) > 22:
		s.lengthSize, s.primed = int(header[21]&3)+1, header[22] == 0
		s.topLayer = (int(header[21]>>3) - 1) & 7 // 7, which is none, if it is not stated
	case codec == "h264" || codec == "hevc":
		s.primed, s.topLayer = true, 7
	case codec == "mpeg4":
		// The first packet names the encoder, whose faults the decoder copies.
		s.primed = true
	}
	return s
}

// reusable reports whether a decoder that has been reset is as good as new, if it saw only stateless packets.
func (s syntax) reusable() bool { return !s.primed && s.codec != "mjpeg" }

func (s syntax) inspect(data []byte) traits {
	switch s.codec {
	case "h264":
		return s.inspectH264(data)
	case "hevc":
		return s.inspectHEVC(data)
	case "mpeg4":
		const bidirectional = 2
		return traits{disposable: len(data) > 4 && string(data[:4]) == "\x00\x00\x01\xb6" && data[4]>>6 == bidirectional}
	}
	return traits{stateless: true}
}

func (s syntax) inspectH264(data []byte) traits {
	const slice, idrSlice, sei, delimiter, filler = 1, 5, 6, 9, 12
	t, hasSlice := traits{disposable: true, stateless: true}, false
	for unit := range s.units(data) {
		if len(unit) == 0 {
			return traits{}
		}
		switch isReference := unit[0]>>5 != 0; unit[0] & 31 {
		case slice:
			t.disposable, hasSlice = t.disposable && !isReference, true
		case idrSlice:
			t.disposable, t.refreshes = false, true
		case sei:
			t.recovers = t.recovers || recoversAtOnce(unit[1:])
		case delimiter, filler:
		default:
			t.disposable, t.stateless = false, false
		}
	}
	t.disposable = t.disposable && hasSlice
	return t
}

// recoversAtOnce looks through SEI messages for a recovery point at a distance of no frames.
func recoversAtOnce(messages []byte) bool {
	const recoveryPoint, continued = 6, 0xff
	messages = bytes.ReplaceAll(messages[:min(len(messages), 256)], []byte{0, 0, 3}, []byte{0, 0})
	for len(messages) > 2 && messages[0] != continued && messages[1] != continued {
		if messages[0] == recoveryPoint {
			return messages[2]&0x80 != 0
		}
		messages = messages[min(2+int(messages[1]), len(messages)):]
	}
	return false
}

func (s syntax) inspectHEVC(data []byte) traits {
	const firstRandomAccess, lastRandomAccess, delimiter, filler, suffixSEI = 16, 21, 35, 38, 40
	t, hasSlice := traits{disposable: true, stateless: true}, false
	for unit := range s.units(data) {
		if len(unit) < 2 {
			return traits{}
		}
		switch kind := unit[0] >> 1; {
		case kind < firstRandomAccess:
			// Even kinds are not referred to within their own layer.
			t.disposable, hasSlice = t.disposable && kind%2 == 0, true
			t.layer, t.dependent = int(unit[1]&7)-1, true
		case kind <= lastRandomAccess:
			t.disposable = false
		case kind == delimiter || kind >= filler && kind <= suffixSEI:
		default:
			t.disposable, t.stateless = false, false
		}
	}
	t.disposable = t.disposable && hasSlice
	return t
}

// units yields the NAL units of a packet, and nil for what is malformed.
func (s syntax) units(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if s.lengthSize == 0 {
			startCode := []byte{0, 0, 1}
			for _, rest, more := bytes.Cut(data, startCode); more; {
				var unit []byte
				if unit, rest, more = bytes.Cut(rest, startCode); !yield(unit) {
					return
				}
			}
			return
		}
		for len(data) > 0 {
			end := s.lengthSize
			for i, b := range data[:min(s.lengthSize, len(data))] {
				end += int(b) << (8 * (s.lengthSize - 1 - i))
			}
			if end > len(data) {
				yield(nil)
				return
			}
			if !yield(data[s.lengthSize:end]) {
				return
			}
			data = data[end:]
		}
	}
}

// isHidden tells by a packet's first and last byte whether it holds only a picture that is not shown.
func isHidden(codec string, first, last byte) bool {
	switch codec {
	case "vp8":
		return first&0x10 == 0
	case "vp9":
		if isSuperframe := last&0xe0 == 0xc0; isSuperframe {
			return false
		}
		if hasReservedBit := first&0x30 == 0x30; hasReservedBit {
			first <<= 1
		}
		const showsExisting, shows = 0x08, 0x02
		return first&(showsExisting|shows) == 0
	}
	return false
}
