//go:build !cgo || !amd64

package simd

// Without the vector routines, the Go loops do all the work.

func widenAVX2(_ []float32, _ []uint8) int                       { return 0 }
func narrowAVX2(_ []uint8, _ []float32) int                      { return 0 }
func splitBytesAVX2(_, _, _ []float32, _ []uint8) int            { return 0 }
func joinBytesAVX2(_ []uint8, _, _, _ []float32) int             { return 0 }
func splitAVX2(_, _, _, _ []float32) int                         { return 0 }
func joinAVX2(_, _, _, _ []float32) int                          { return 0 }
func scaleAVX2(_ []float32, _, _ float32, _ Levels) int          { return 0 }
func stretchAVX2(_ []float32, _, _ float32, _ Levels) int        { return 0 }
func solarizeAVX2(_ []float32, _ float32, _ Levels) int          { return 0 }
func lumaAVX2(_, _, _, _ []float32, _ Levels) int                { return 0 }
func saturateAVX2(_, _, _ []float32, _, _ float32, _ Levels) int { return 0 }
func turnHueAVX2(_, _, _ []float32, _ float32) int               { return 0 }
func mixAVX2(_, _, _ []float32, _, _ float32) int                { return 0 }
func sumAVX2(_ *[lanes]float32, _ []float32) int                 { return 0 }
func extremesAVX2(_, _ *[lanes]float32, _ []float32) int         { return 0 }
func softenAVX2(_, _ []float32, _ float32, _ Levels) int         { return 0 }
func convolveAVX2(_, _ []float32, _ []Tap) bool                  { return false }
func blendAVX2(_, _, _ []float32, _ float32) int                 { return 0 }
func pillowLumaAVX2(_, _, _, _ []float32) int                    { return 0 }
func shiftHueAVX2(_, _, _ []float32, _ uint8) int                { return 0 }
func boxAVX2(_, _ []uint8, _ []int, _, _ uint32) int             { return 0 }
