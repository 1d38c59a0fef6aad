// Package mp3 decodes layer III of MPEG-1, MPEG-2 and MPEG-2.5.
//
// Unlike libmpg123, which picks its arithmetic by CPU, it gives the same bits everywhere.
package mp3

import (
	"fmt"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

// vectors is an object of its own because Go aligns one without pointers well enough for vector loads.
type vectors struct {
	spare  scratch
	delays [2]delayLines
}

type decoder struct {
	*vectors
	channels  [2]synthesizer
	reader    lineReader
	factors   [2]factors
	side      sideInfo
	layouts   *[3]layout
	reservoir []byte // the main data of the frames so far
}

var decoders = sync.Pool{New: func() any { return &decoder{vectors: new(vectors)} }}

// Decode decodes a span of a file that starts after any ID3 tag.
func Decode(file bitstream.File, span bitstream.Span, sink bitstream.Sink) error {
	numbers, err := file.Index(buildIndex)
	if err != nil {
		return err
	}
	x := indexFrom(numbers)
	h := x.header
	from, to, err := span.Samples(h.rate(), x.length)
	if err != nil {
		return err
	}
	length := to - from
	out, err := sink.Alloc(h.rate(), h.channels(), length)
	if err != nil || length == 0 {
		return err
	}
	first, end := x.framesFor(from, to)
	start := x.frames[first].offset()
	data, err := file.Read(start, x.frames[end-1].end()-start)
	if err != nil {
		return err
	}
	d := decoders.Get().(*decoder)
	defer func() {
		clear(d.channels[:])
		decoders.Put(d)
	}()
	d.layouts, d.factors, d.reservoir = layouts()[h.rate()], [2]factors{}, d.reservoir[:0]
	for c := range h.channels() {
		d.delays[c] = delayLines{}
		d.channels[c] = synthesizer{delayLines: &d.delays[c], skip: x.head + from - first*h.samples(), out: out[c*length:][:length]}
	}
	for i, f := range x.frames[first:end] {
		if err := d.decodeFrame(data[f.offset()-start : f.end()-start]); err != nil {
			return fmt.Errorf("frame %d: %w", first+i, err)
		}
	}
	for c := range h.channels() {
		d.channels[c].flush(&d.spare)
	}
	return nil
}

func (d *decoder) decodeFrame(frame []byte) error {
	h := headerAt(frame, 0)
	if len(frame) < h.sideStart()+h.sideSize() {
		return errDamaged
	}
	if err := d.side.read(h, frame, d.layouts); err != nil {
		return err
	}
	if extra := len(d.reservoir) - longestBack; extra > 8*longestBack {
		d.reservoir = slices.Delete(d.reservoir, 0, extra)
	}
	start := len(d.reservoir) - d.side.back
	d.reservoir = slices.Grow(append(d.reservoir, frame[h.sideStart()+h.sideSize():]...), overread)
	if start < 0 { // The file was cut from a longer stream, and this frame's data stayed behind. It is silent.
		silence := granule{layout: &d.layouts[longBlocks], quadTable: 32}
		start, d.side.granules = 0, [2][2]granule{{silence, silence}, {silence, silence}}
	}
	r := bitstream.Reader{Data: d.reservoir[:len(d.reservoir)+overread], Pos: 8 * start}
	for i := range h.granules() {
		if err := d.decodeGranule(&r, h, d.side.granules[i][:h.channels()]); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeGranule(r *bitstream.Reader, h header, granules []granule) error {
	used := 0
	for c := range granules {
		g := &granules[c]
		end, lines := r.Pos+g.bits, 0
		if end > 8*len(d.reservoir) {
			return errDamaged
		}
		s := d.delays[c].lines()
		clear(s[:])
		if g.bits == 0 { // Encoders leave the other fields of a silent granule as they happen to be.
			d.factors[c] = factors{}
		} else {
			d.factors[c].read(r, g, h, c)
			var err error
			if lines, err = d.reader.read(s, r.Data, uint(r.Pos), uint(end), g, &d.factors[c]); err != nil {
				return err
			}
		}
		used = max(used, g.layout.subbandsOf(lines))
		r.Pos = end
	}
	if h.midSide() || h.intensity() {
		unjoin(d.delays[0].lines(), d.delays[1].lines(), h, &granules[1], &d.factors[1])
	}
	for c := range granules {
		d.channels[c].push(used, &granules[c], &d.spare)
	}
	return nil
}
