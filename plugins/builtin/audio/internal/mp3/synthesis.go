package mp3

import (
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/dsp"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/simd"
)

const (
	strip   = 64 // the time slots that go through the polyphase filter side by side
	history = 16 // the slots that its window spans
	stride  = history + strip
)

// A block filter is the inverse MDCT of one block type, for all subbands side by side. These are the first rows
// of what it reads and writes, after the lines. It makes the 18 values that the transform's 36 outputs repeat.
// The samples are the windowed first half plus the overlap, which then becomes the windowed second half.
const valueRows, overlapRows = subbandSize, 3 * subbandSize

type filters struct {
	blocks [4]simd.Sparse
	window simd.Sparse // of the polyphase filter, which follows a cosine transform of the subbands
}

func sine(k, n int) float64   { sin, _ := dsp.Turn(k, n); return sin }
func cosine(k, n int) float64 { _, cos := dsp.Turn(k, n); return cos }

// longShape is the window of a long block at i.
func longShape(blockType, i int) float64 {
	if blockType == 3 {
		blockType, i = 1, 35-i
	}
	switch {
	case blockType == 0 || i < 18:
		return sine(2*i+1, 144)
	case i < 24:
		return 1
	case i < 30:
		return sine(2*(i-18)+1, 48)
	}
	return 0
}

// addOutput adds output i of an inverse MDCT of n lines, whose n distinct values start at row first.
func addOutput(m *simd.Sparse, first, n, i int, weight float64) {
	switch {
	case i < n/2:
		m.Add(first+i, weight)
	case i < n:
		m.Add(first+n-1-i, -weight)
	default:
		m.Add(first+min(i, 3*n-1-i)-n/2, weight)
	}
}

func buildBlockFilter(m *simd.Sparse, blockType int) {
	windows := 1
	if blockType == shortType {
		windows = 3
	}
	n := subbandSize / windows
	for row := range subbandSize {
		i := row%n + row%n/(n/2)*(n/2)
		for k := range n {
			m.Add(k*windows+row/n, cosine((2*i+1+n)*(2*k+1), 8*n))
		}
		m.EndRow()
	}
	for i := range 2 * subbandSize {
		if i < subbandSize {
			m.Add(overlapRows+i, 1)
		}
		for w := range windows {
			if j := i - n*(w+1); windows == 1 {
				addOutput(m, valueRows, n, i, longShape(blockType, i))
			} else if j >= 0 && j < 2*n {
				addOutput(m, valueRows+w*n, n, j, sine(2*j+1, 48))
			}
		}
		m.EndRow()
	}
}

var sharedFilters = sync.OnceValue(func() *filters {
	f := new(filters)
	for blockType := range f.blocks {
		buildBlockFilter(&f.blocks[blockType], blockType)
	}
	const half = subbands / 2
	for j := range subbands {
		for age := range history {
			tap := j + subbands*age
			weight := float64(prototype[min(tap, 512-tap)]) / 65536 * float64(1-2*(tap/64%2))
			// The standard's vector of 64 values repeats the transform's 32.
			if n := half + j + subbands*(age%2); n < subbands {
				f.window.Add(n*stride+history-age, weight)
			} else if n > subbands {
				f.window.Add(max(64-n, n-64)*stride+history-age, -weight)
			}
		}
		f.window.EndRow()
	}
	return f
})

// delayLines is what the filters remember of one channel.
type delayLines struct {
	blocks  simd.Granules                             // what a block filter works on
	slots   [(strip + subbandSize) * subbands]float32 // slot x subband
	cosines [subbands * stride]float32                // frequency x slot
}

func (d *delayLines) lines() *spectrum { return (*spectrum)(d.blocks[:]) }

// synthesizer turns one channel's spectra into samples.
type synthesizer struct {
	*delayLines
	ringing int // the subbands in which the last block left something to add
	pending int // rows of slots
	// The next skip samples are dropped, and out takes those that follow until it is full.
	skip int
	out  []float32
}

// scratch is memory that the channels share.
type scratch [2][subbands * strip]float32

// push takes the lines of a granule whose subbands from used on are silent, as the highest are in nearly every file.
func (s *synthesizer) push(used int, g *granule, spare *scratch) {
	out := (*[granuleSize]float32)(s.slots[s.pending*subbands:])
	borders := max(min(used, g.layout.longSubbands-1), 0)
	used++ // Cancelling aliases reaches into one more subband.
	n := min(max((max(used, s.ringing)+7)&^7, 16), subbands)
	s.ringing = used
	first, f := g.plainSubbands, sharedFilters()
	if first > 0 {
		simd.Subbands(out, &s.blocks, &f.blocks[0], borders, 0, first)
		borders = 0
	}
	simd.Subbands(out, &s.blocks, &f.blocks[g.blockType], borders, first, n)
	if s.pending += subbandSize; s.pending >= strip {
		s.flush(spare)
	}
}

// flush filters one strip. Slots past the pending ones give samples that out has no room for.
func (s *synthesizer) flush(spare *scratch) {
	a, b, f := spare[0][:], spare[1][:], sharedFilters()
	simd.Transpose(a, strip, s.slots[:], subbands, strip, subbands)
	simd.Cosine32(s.cosines[history:], stride, a, strip, strip)
	f.window.Apply(a, strip, s.cosines[:], 1, strip)
	if s.skip == 0 && len(s.out) >= len(b) {
		simd.Transpose(s.out, subbands, a, strip, subbands, strip)
		s.out = s.out[len(b):]
	} else {
		simd.Transpose(b, subbands, a, strip, subbands, strip)
		skipped := min(s.skip, len(b))
		s.skip, s.out = s.skip-skipped, s.out[copy(s.out, b[skipped:]):]
	}
	for row := 0; row < len(s.cosines); row += stride {
		*(*[history]float32)(s.cosines[row:]) = [history]float32(s.cosines[row+strip:])
	}
	s.pending = max(s.pending-strip, 0)
	copy(s.slots[:s.pending*subbands], s.slots[strip*subbands:])
}
