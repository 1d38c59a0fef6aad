package dsp

import (
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/simd"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

// Mel describes a bank of triangular filters that are evenly spaced on a mel scale.
type Mel struct {
	Mels, Bins, SampleRate int
	Low, High              float64 // in Hz
	// Slaney picks the scale that is linear up to 1 kHz, in place of HTK's.
	Slaney bool
	// UnitArea gives each filter the same area, in place of the same height.
	UnitArea bool
}

const (
	slaneyKnee    = 1000.0
	slaneyHzAMel  = 200.0 / 3
	slaneyKneeMel = slaneyKnee / slaneyHzAMel
	slaneyLogStep = 0.06875177742094912 // log(6.4) / 27
)

// toMel leaves out the constant factor of HTK's scale, which does not move the filters.
func (m Mel) toMel(hz float64) float64 {
	switch {
	case !m.Slaney:
		return portable.Log(1 + hz/700)
	case hz < slaneyKnee:
		return hz / slaneyHzAMel
	}
	return slaneyKneeMel + portable.Log(hz/slaneyKnee)/slaneyLogStep
}

func (m Mel) toHz(mel float64) float64 {
	switch {
	case !m.Slaney:
		return float64(700 * (portable.Exp(mel) - 1))
	case mel < slaneyKneeMel:
		return float64(mel * slaneyHzAMel)
	}
	return float64(slaneyKnee * portable.Exp(float64(slaneyLogStep*(mel-slaneyKneeMel))))
}

// Bank returns the filters, one to a row.
func (m Mel) Bank() *simd.Sparse {
	low, high := m.toMel(m.Low), m.toMel(m.High)
	edge := func(i int) float64 { return m.toHz(low + (high-low)*float64(i)/float64(m.Mels+1)) }
	spacing := float64(m.SampleRate/2) / float64(m.Bins-1)
	var bank simd.Sparse
	for i := range m.Mels {
		left, top, right, height := edge(i), edge(i+1), edge(i+2), 1.0
		if m.UnitArea {
			height = 2 / (right - left)
		}
		for bin := int(left / spacing); bin < m.Bins && float64(bin)*spacing < right; bin++ {
			hz := float64(float64(bin) * spacing)
			bank.Add(bin, height*max(0, min((hz-left)/(top-left), (right-hz)/(right-top))))
		}
		bank.EndRow()
	}
	return &bank
}
