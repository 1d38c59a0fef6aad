// Package vorbis decodes Vorbis I in an Ogg file.
package vorbis

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/ogg"
)

const headerCount = 3

// Sniff reports whether data starts as an Ogg file does, whatever its codec.
func Sniff(data []byte) bool { return ogg.Sniff(data) }

type decoder struct {
	*setup
	// The packets that setup is from. The files of a data set mostly have the same, and they cost
	// as much to read as seconds of sound.
	first, third []byte
	states       []channel
	joint        []float32
	classes      []uint8
	work         []number
	all, coded   [][]float32
}

type channel struct {
	curve
	audible, coded  bool
	spectrum        []float32
	block, previous []float32
}

var le = binary.LittleEndian

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Decode decodes a span of an Ogg file.
func Decode(file bitstream.File, span bitstream.Span, sink bitstream.Sink) error {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	numbers, err := file.Index(d.buildIndex)
	if err != nil {
		return err
	}
	x := index(numbers)
	headers, err := x.read(file, x.headers(), x.headers())
	if err != nil {
		return err
	}
	if err := d.configure(headers); err != nil {
		return err
	}
	from, to, err := span.Samples(d.rate, x.length())
	if err != nil {
		return err
	}
	length := to - from
	out, err := sink.Alloc(d.rate, d.channels, length)
	if err != nil || length == 0 {
		return err
	}
	first, last := x.marksFor(from, to)
	audio, err := x.read(file, first, last)
	if err != nil {
		return err
	}
	at := first.position - from
	var before *mdct
	for _, p := range d.audible(audio) {
		if at >= length {
			break
		}
		now := d.decodePacket(&reader{data: p.Data})
		if before != nil {
			for c := range d.states {
				samples := d.states[c].overlap(before, now)
				copy(out[c*length:][min(max(at, 0), length):length], samples[min(max(-at, 0), len(samples)):])
			}
			at += (before.size + now.size) / 4
		}
		before = now
	}
	if at < length {
		return bitstream.ErrTruncated
	}
	return nil
}

func (d *decoder) configure(headers []ogg.Packet) error {
	if len(headers) < headerCount {
		return errHeader
	}
	first, third := headers[0].Data, headers[2].Data
	if d.setup != nil && bytes.Equal(first, d.first) && bytes.Equal(third, d.third) {
		return nil
	}
	s, err := readSetup(first, third)
	if err != nil {
		return err
	}
	size := s.transforms[1].size
	*d = decoder{
		setup: s, first: bytes.Clone(first), third: bytes.Clone(third),
		states: make([]channel, s.channels), joint: make([]float32, s.channels*size/2), work: make([]number, size/4),
	}
	for c := range d.states {
		d.states[c] = channel{spectrum: make([]float32, size/2), block: make([]float32, size), previous: make([]float32, size)}
	}
	return nil
}

// modeOf reads the start of a packet. It gives nil for one without sound, which a decoder must ignore.
func (s *setup) modeOf(r *reader) *mode {
	isHeader, i := r.flag(), r.bits(width(len(s.modes)-1))
	if isHeader || i >= len(s.modes) || r.overrun() {
		return nil
	}
	return &s.modes[i]
}

// audible drops the packets that have no sound.
func (s *setup) audible(packets []ogg.Packet) []ogg.Packet {
	return slices.DeleteFunc(packets, func(p ogg.Packet) bool { return s.modeOf(&reader{data: p.Data}) == nil })
}

// decodePacket leaves a new block in each channel, and returns the transform that made it.
func (d *decoder) decodePacket(r *reader) *mdct {
	mode := d.modeOf(r)
	r.pos += 2 * mode.long // the sizes of the neighboring blocks, which overlap sees for itself
	m, transform := mode.mapping, d.transforms[mode.long]
	for c := range d.states {
		ch := &d.states[c]
		ch.audible = m.submaps[m.submapOf[c]].floor.decode(r, &ch.curve)
		ch.coded, ch.spectrum = ch.audible, ch.spectrum[:transform.size/2]
		clear(ch.spectrum)
	}
	for _, pair := range m.couplings {
		a, b := &d.states[pair[0]], &d.states[pair[1]]
		a.coded, b.coded = a.coded || b.coded, a.coded || b.coded
	}
	for i, sub := range m.submaps {
		d.all, d.coded = d.all[:0], d.coded[:0]
		for c := range d.states {
			if ch := &d.states[c]; m.submapOf[c] == i {
				if d.all = append(d.all, ch.spectrum); ch.coded {
					d.coded = append(d.coded, ch.spectrum)
				}
			}
		}
		d.readResidue(sub.residue, r, d.all, d.coded)
	}
	for _, pair := range slices.Backward(m.couplings) {
		uncouple(d.states[pair[0]].spectrum, d.states[pair[1]].spectrum)
	}
	for c := range d.states {
		ch := &d.states[c]
		if ch.block, ch.previous = ch.previous, ch.block; !ch.audible {
			clear(ch.block)
			continue
		}
		m.submaps[m.submapOf[c]].floor.apply(&ch.curve, ch.spectrum)
		transform.invert(ch.block, ch.spectrum, d.work)
	}
	return transform
}

func uncouple(magnitudes, angles []float32) {
	for i, m := range magnitudes {
		a := angles[i]
		if m <= 0 {
			a = -a
		}
		if angles[i] > 0 {
			angles[i] = m - a
		} else {
			magnitudes[i], angles[i] = m+a, m
		}
	}
}

// overlap returns the samples between the middles of the last two blocks. They cross over a slope
// of the smaller one's size.
func (ch *channel) overlap(before, now *mdct) []float32 {
	slope := before.slope
	if now.size < before.size {
		slope = now.slope
	}
	n := len(slope)
	out := ch.spectrum[:(before.size+now.size)/4]
	start := copy(out, ch.previous[before.size/2:][:before.size/4-n/2])
	falling, rising := ch.previous[before.size/2+start:][:n], ch.block[now.size/4-n/2:now.size/2]
	for i, up := range slope {
		out[start+i] = float32(falling[i]*slope[n-1-i]) + float32(rising[i]*up)
	}
	copy(out[start+n:], rising[n:])
	return out
}
