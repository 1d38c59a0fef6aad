// Package vorbis decodes Vorbis I in an Ogg file.
package vorbis

import (
	"bytes"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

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

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Decode decodes a file that Sniff accepts.
func Decode(data []byte, sink bitstream.Sink) error {
	all, err := packets(data)
	if err != nil {
		return err
	}
	if len(all) < 3 {
		return errHeader
	}
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	if err := d.configure(all[0].data, all[2].data); err != nil {
		return err
	}
	audio := slices.DeleteFunc(all[3:], func(p packet) bool { return d.modeOf(&reader{data: p.data}) == nil })
	skip, length := d.extent(audio)
	if err := sink.Admit(d.channels * (skip + length)); err != nil {
		return err
	}
	out, err := sink.Alloc(d.rate, d.channels, length)
	if err != nil {
		return err
	}
	at := -skip
	var before *mdct
	for _, p := range audio {
		if at >= length {
			break
		}
		now := d.decodePacket(&reader{data: p.data})
		if before != nil {
			for c := range d.states {
				samples := d.states[c].overlap(before, now)
				copy(out[c*length:][min(max(at, 0), length):length], samples[min(max(-at, 0), len(samples)):])
			}
			at += (before.size + now.size) / 4
		}
		before = now
	}
	return nil
}

func (d *decoder) configure(first, third []byte) error {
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

// extent returns the decoded samples to skip and to keep. The first page's position may cut the
// start, and the last one's the end.
func (s *setup) extent(audio []packet) (skip, length int) {
	var total, origin int64
	before, anchored := 0, false
	for i, p := range audio {
		size := s.transforms[s.modeOf(&reader{data: p.data}).long].size
		if i > 0 {
			total += int64(before+size) / 4
		}
		switch before = size; {
		case p.position < 0:
		case i == len(audio)-1:
			total = min(total, max(p.position-origin, 0))
		case !anchored:
			origin, anchored = p.position-total, true
		}
	}
	skip = int(max(-origin, 0))
	return skip, max(int(total)-skip, 0)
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
