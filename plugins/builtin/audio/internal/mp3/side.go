package mp3

import (
	"errors"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

var errDamaged = errors.New("its data is damaged")

const shortType = 2 // the block type of three short windows

// granule is the side information of 576 samples of one channel.
type granule struct {
	bits, pairs, gain int
	compress          int // says how many bits the scale factors have
	reuse             int // a bit for each group of scale factors that are those of the granule before
	blockType, blocks int
	plainSubbands     int // the lowest, which have block type 0 whatever the others have
	layout            *layout
	tables, regionEnd [3]int
	windowGain        [4]int
	preemphasis       bool
	factorShift       int
	quadTable         int
}

// sideInfo describes a frame's main data, which starts back bytes before the frame's own share of it.
type sideInfo struct {
	back     int
	granules [2][2]granule
}

func (s *sideInfo) read(h header, frame []byte, layouts *[3]layout) error {
	r := bitstream.Reader{Data: frame, Pos: 8 * h.sideStart()}
	*s = sideInfo{}
	channels := h.channels()
	if h.mpeg1() {
		s.back = r.Bits(9)
		r.Pos += 7 - 2*channels
		for c := range channels {
			s.granules[1][c].reuse = r.Bits(4)
		}
	} else {
		s.back = r.Bits(8)
		r.Pos += channels
	}
	for i := range h.granules() {
		for c := range channels {
			if err := s.granules[i][c].read(&r, h, layouts); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *granule) read(r *bitstream.Reader, h header, layouts *[3]layout) error {
	g.bits, g.pairs, g.gain = r.Bits(12), r.Bits(9), r.Bits(8)
	g.compress = r.Bits(14 - 5*h.granules())
	first, second := 8, maxBands // the bands in the first two regions
	if switched := r.Flag(); switched {
		g.blockType = r.Bits(2)
		mixed := r.Flag()
		if mixed {
			g.plainSubbands = layouts[mixedBlocks].longSubbands
		}
		g.tables = [3]int{r.Bits(5), r.Bits(5)}
		g.windowGain = [4]int{r.Bits(3), r.Bits(3), r.Bits(3)}
		switch {
		case g.blockType == 0:
			return errDamaged
		case g.blockType == shortType && mixed:
			g.blocks, g.reuse = mixedBlocks, 0
		case g.blockType == shortType:
			g.blocks, g.reuse, first = shortBlocks, 0, 9
		}
	} else {
		g.tables = [3]int{r.Bits(5), r.Bits(5), r.Bits(5)}
		first, second = r.Bits(4)+1, r.Bits(3)+1
	}
	g.preemphasis = h.mpeg1() && r.Flag()
	g.factorShift, g.quadTable = 1+r.Bits(1), 32+r.Bits(1)
	if g.pairs > granuleSize/2 {
		return errDamaged
	}
	g.layout = &layouts[g.blocks]
	for i, n := range [3]int{first, first + second, maxBands} {
		g.regionEnd[i] = min(g.layout.bands[min(n, len(g.layout.bands))-1].end, 2*g.pairs)
	}
	return nil
}

// groupSizes is the number of scale factors in each of four groups, by scheme and layout. The last
// scheme is MPEG-1's, and the three before it are for the right channel of intensity stereo.
var groupSizes = [7][3][4]int{
	{{6, 5, 5, 5}, {9, 9, 9, 9}, {6, 9, 9, 9}},
	{{6, 5, 7, 3}, {9, 9, 12, 6}, {6, 9, 12, 6}},
	{{11, 10, 0, 0}, {18, 18, 0, 0}, {15, 18, 0, 0}},
	{{7, 7, 7, 0}, {12, 12, 12, 0}, {6, 15, 12, 0}},
	{{6, 6, 6, 3}, {12, 9, 9, 6}, {6, 12, 9, 6}},
	{{8, 8, 5, 0}, {15, 12, 9, 0}, {6, 18, 9, 0}},
	{{6, 5, 5, 5}, {9, 9, 9, 9}, {8, 9, 9, 9}},
}

// scheme returns a row of groupSizes, and the bits of a scale factor in each group.
func (g *granule) scheme(h header, channel int) (row int, bits [4]int) {
	n := g.compress
	if h.mpeg1() {
		low, high := int("0000311122233344"[n]-'0'), int("0123012312312323"[n]-'0')
		return 6, [4]int{low, low, high, high}
	}
	if channel == 1 && h.intensity() {
		switch n /= 2; {
		case n < 180:
			return 3, [4]int{n / 36, n / 6 % 6, n % 6}
		case n < 244:
			return 4, [4]int{(n - 180) / 16, (n - 180) / 4 % 4, (n - 180) % 4}
		}
		return 5, [4]int{(n - 244) / 3, (n - 244) % 3}
	}
	switch {
	case n < 400:
		return 0, [4]int{n / 80, n / 16 % 5, n / 4 % 4, n % 4}
	case n < 500:
		return 1, [4]int{(n - 400) / 20, (n - 400) / 4 % 5, (n - 400) % 4}
	}
	return 2, [4]int{(n - 500) / 3, (n - 500) % 3}
}

// factors is a channel's scale factors, by band.
type factors struct {
	value [maxBands]uint8
	bits  [maxBands]uint8 // that each was stored in
}

func (f *factors) read(r *bitstream.Reader, g *granule, h header, channel int) {
	row, bits := g.scheme(h, channel)
	g.preemphasis = g.preemphasis || row == 2
	next := 0
	for group, size := range groupSizes[row][g.blocks] {
		if n := bits[group]; g.reuse&(8>>group) == 0 {
			var window uint64
			for i := range size {
				if i%8 == 0 {
					window = bitstream.Window(r.Data, r.Pos+i*n)
				}
				f.value[next+i], f.bits[next+i] = uint8(window>>(64-n)), uint8(n)
				window <<= n
			}
			r.Pos += size * n
		}
		next += size
	}
	clear(f.value[next:])
}
