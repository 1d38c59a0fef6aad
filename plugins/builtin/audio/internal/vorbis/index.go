package vorbis

import (
	"sort"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/ogg"
)

// index has the stream's serial number, its length, where its headers end, and then the marks: one for the first packet
// of each page, and one for the last of all.
type index []int64

const marksStart, markSize = 3, 4

// mark is where a packet lies, as in ogg.Packet. Its position is the sample at which the next packet's sound starts.
type mark struct {
	start, end     int64
	rank, position int
}

func (x index) length() int   { return int(x[1]) }
func (x index) headers() mark { return mark{end: x[2]} }

func (x index) mark(i int) mark {
	m := x[marksStart+i*markSize:]
	return mark{m[0], m[1], int(m[2]), int(m[3])}
}

// marksFor returns the packets between which the samples in [from, to) lie. The first only primes the decoder.
func (x index) marksFor(from, to int) (first, last mark) {
	count := (len(x) - marksStart) / markSize
	after := func(sample int) int {
		return sort.Search(count, func(i int) bool { return x.mark(i).position > sample })
	}
	return x.mark(after(from) - 1), x.mark(after(to - 1))
}

// read returns the packets from first to last, and perhaps some more.
func (x index) read(file bitstream.File, first, last mark) ([]ogg.Packet, error) {
	data, err := file.Read(first.start, last.end-first.start)
	if err != nil {
		return nil, err
	}
	return ogg.Part(data, uint32(x[0]), first.rank)
}

// buildIndex counts the samples of every packet. The first page's position may cut the start, and the last one's the end.
func (d *decoder) buildIndex(data []byte) ([]int64, error) {
	all, serial, err := ogg.Stream(data, ogg.Vorbis)
	if err != nil {
		return nil, err
	}
	if err := d.configure(all); err != nil {
		return nil, err
	}
	x := index{int64(serial), 0, all[headerCount-1].End}
	audio := d.audible(all[headerCount:])
	var total, origin int64
	before, anchored := 0, false
	for i, p := range audio {
		size := d.transforms[d.modeOf(&reader{data: p.Data}).long].size
		if i > 0 {
			total += int64(before+size) / 4
		}
		isLast := i == len(audio)-1
		if i == 0 || isLast || p.Start != audio[i-1].Start {
			x = append(x, p.Start, p.End, int64(p.Rank), total)
		}
		switch before = size; {
		case p.Position < 0:
		case isLast:
			total = min(total, max(p.Position-origin, 0))
		case !anchored:
			origin, anchored = p.Position-total, true
		}
	}
	skip := max(-origin, 0)
	x[1] = max(total-skip, 0)
	for i := marksStart + markSize - 1; i < len(x); i += markSize {
		x[i] -= skip
	}
	return x, nil
}
