package simd

import "math"

// An MP3 granule has 18 rows, of one value for each of 32 subbands.
const (
	subbands    = 32
	granuleRows = 18
	granuleSize = granuleRows * subbands
)

// Granules is four granules, one below the other. The first holds the lines, and the third their samples.
type Granules [4 * granuleSize]float32

// butterflies holds the cosine and sine of the eight rotations that cancel aliases between subbands.
var butterflies = func() (all [8][2]float32) {
	for i, c := range [8]float64{-0.6, -0.535, -0.33, -0.185, -0.095, -0.041, -0.0142, -0.0037} {
		norm := math.Sqrt(1 + float64(c*c))
		all[i] = [2]float32{float32(1 / norm), float32(c / norm)}
	}
	return all
}()

// Subbands is MP3's hybrid filter, in one call because each part is too short to be worth its own. It cancels
// the aliases at the first borders between subbands. Then, in the subbands from first up to end, m makes the
// rows of the last three granules from those of all four. Out gets the samples, with silence from end on.
func Subbands(out *[granuleSize]float32, g *Granules, m *Sparse, borders, first, end int) {
	if vectorSubbands(out, g, m, borders, first, end) {
		return
	}
	for i, turn := range &butterflies {
		below, above := g[(granuleRows-1-i)*subbands:][:borders], g[i*subbands+1:][:borders]
		for j, a := range below {
			b := above[j]
			below[j], above[j] = float32(a*turn[0])-float32(b*turn[1]), float32(b*turn[0])+float32(a*turn[1])
		}
	}
	m.Apply(g[granuleSize+first:], subbands, g[first:], subbands, end-first)
	for slot := range granuleRows {
		row := out[slot*subbands:][:subbands]
		clear(row[copy(row[:end], g[2*granuleSize+slot*subbands:]):])
		for i := 1; slot%2 == 1 && i < end; i += 2 { // Odd subbands are mirrored in frequency.
			row[i] = -row[i]
		}
	}
}
