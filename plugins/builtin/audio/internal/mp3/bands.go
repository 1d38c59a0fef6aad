package mp3

import "sync"

const (
	subbands    = 32
	subbandSize = 18
	granuleSize = subbands * subbandSize
	maxBands    = 39
	longWindow  = 3 // stands for a band that is not one of three short windows
)

// spectrum holds a granule's lines as line x subband, so that a row has one line of every subband.
type spectrum [granuleSize]float32

// band is lines that share a scale factor.
type band struct{ start, end, window int }

// layout is the bands of a granule in the order of the stream.
type layout struct {
	bands []band
	// longSubbands use one long window, and the others three short ones.
	longSubbands int
	// place is where each line of the stream goes in a spectrum.
	place [granuleSize]uint16
	// pairs has the same for each two lines, with their band.
	pairs [granuleSize / 2]pair
}

type pair struct {
	first, second uint16
	band          uint8
}

// subbandsOf returns how many subbands the first n lines of the stream may reach.
func (l *layout) subbandsOf(n int) int {
	if n == 0 {
		return 0
	}
	if b := l.bands[l.pairs[n/2-1].band]; b.window != longWindow { // The three windows of a band are interleaved.
		n = b.end + (2-b.window)*(b.end-b.start)
	}
	return (n + subbandSize - 1) / subbandSize
}

// The layouts of one sample rate.
const (
	longBlocks = iota
	shortBlocks
	mixedBlocks
)

var layouts = sync.OnceValue(func() map[int]*[3]layout {
	low := []int{6, 6, 6, 6, 6, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 38, 46, 52, 60, 68, 58, 54}
	lowest := newLayouts(low, []int{4, 4, 4, 6, 8, 10, 12, 14, 18, 24, 30, 40, 18})
	return map[int]*[3]layout{
		48000: newLayouts([]int{4, 4, 4, 4, 4, 4, 6, 6, 6, 8, 10, 12, 16, 18, 22, 28, 34, 40, 46, 54, 54, 192},
			[]int{4, 4, 4, 4, 6, 6, 10, 12, 14, 16, 20, 26, 66}),
		44100: newLayouts([]int{4, 4, 4, 4, 4, 4, 6, 6, 8, 8, 10, 12, 16, 20, 24, 28, 34, 42, 50, 54, 76, 158},
			[]int{4, 4, 4, 4, 6, 8, 10, 12, 14, 18, 22, 30, 56}),
		32000: newLayouts([]int{4, 4, 4, 4, 4, 4, 6, 6, 8, 10, 12, 16, 20, 24, 30, 38, 46, 56, 68, 84, 102, 26},
			[]int{4, 4, 4, 4, 6, 8, 12, 16, 20, 26, 34, 42, 12}),
		24000: newLayouts([]int{6, 6, 6, 6, 6, 6, 8, 10, 12, 14, 16, 18, 22, 26, 32, 38, 46, 54, 62, 70, 76, 36},
			[]int{4, 4, 4, 6, 8, 10, 12, 14, 18, 24, 32, 44, 12}),
		22050: newLayouts(low, []int{4, 4, 4, 6, 6, 8, 10, 14, 18, 26, 32, 42, 18}),
		16000: lowest, 12000: lowest, 11025: lowest,
		8000: newLayouts([]int{12, 12, 12, 12, 12, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 76, 90, 2, 2, 2, 2, 2},
			[]int{8, 8, 8, 12, 16, 20, 24, 28, 36, 2, 2, 2, 26}),
	}
})

// newLayouts takes the widths of the bands.
func newLayouts(long, short []int) *[3]layout {
	return &[3]layout{
		longBlocks:  newLayout(long, granuleSize, nil),
		shortBlocks: newLayout(nil, 0, short),
		mixedBlocks: newLayout(long, 3*(short[0]+short[1]+short[2]), short[3:]),
	}
}

func newLayout(long []int, longLines int, short []int) layout {
	l, next := layout{longSubbands: longLines / subbandSize}, 0
	add := func(width, window, first, step int) {
		l.bands = append(l.bands, band{next, next + width, window})
		for line := first; line < first+width*step; line += step {
			l.place[next] = uint16(line%subbandSize*subbands + line/subbandSize)
			next++
		}
		for i := next - width; i < next; i += 2 {
			l.pairs[i/2] = pair{l.place[i], l.place[i+1], uint8(len(l.bands) - 1)}
		}
	}
	for i := 0; next < longLines; i++ {
		add(long[i], longWindow, next, 1)
	}
	for _, width := range short {
		first := next
		for window := range 3 {
			add(width, window, first+window, 3)
		}
	}
	return l
}
