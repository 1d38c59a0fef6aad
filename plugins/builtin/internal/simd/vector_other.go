//go:build !cgo || !(amd64 || arm64)

package simd

// Without the vector routines, the Go loops do all the work.

func vectorWiden(_ []float32, _ []uint8) int                       { return 0 }
func vectorNarrow(_ []uint8, _ []float32) int                      { return 0 }
func vectorSplitBytes(_, _, _ []float32, _ []uint8) int            { return 0 }
func vectorJoinBytes(_ []uint8, _, _, _ []float32) int             { return 0 }
func vectorSplit(_, _, _, _ []float32) int                         { return 0 }
func vectorJoin(_, _, _, _ []float32) int                          { return 0 }
func vectorScale(_ []float32, _, _ float32, _ Levels) int          { return 0 }
func vectorStretch(_ []float32, _, _ float32, _ Levels) int        { return 0 }
func vectorSolarize(_ []float32, _ float32, _ Levels) int          { return 0 }
func vectorLuma(_, _, _, _ []float32, _ Levels) int                { return 0 }
func vectorSaturate(_, _, _ []float32, _, _ float32, _ Levels) int { return 0 }
func vectorTurnHue(_, _, _ []float32, _ float32) int               { return 0 }
func vectorMix(_, _, _ []float32, _, _ float32) int                { return 0 }
func vectorSum(_ *[partials]float32, _ []float32) int              { return 0 }
func vectorExtremes(_, _ *[partials]float32, _ []float32) int      { return 0 }
func vectorSoften(_, _ []float32, _ float32, _ Levels) int         { return 0 }
func vectorConvolve(_, _ []float32, _ []Tap) bool                  { return false }
func vectorBlend(_, _, _ []float32, _ float32) int                 { return 0 }
func vectorPillowLuma(_, _, _, _ []float32) int                    { return 0 }
func vectorShiftHue(_, _, _ []float32, _ uint8) int                { return 0 }
func vectorBox(_, _ []uint8, _ []int, _, _ uint32) int             { return 0 }
