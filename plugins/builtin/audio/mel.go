package audio

import (
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/dsp"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/simd"
)

const (
	maxMels = 1 << 12
	slaney  = "slaney"
)

func melScale() op.Operator {
	return operator(op.Spec{
		Name: "audio.mel_scale", Doc: "Sums a spectrogram's frequencies into mel bands, with triangular filters.",
		Params: []op.Param{
			count("n_mels", 128, 1, maxMels, "The number of bands."),
			count("sample_rate", nil, 2, maxRate, "The rate of the waveform. The default is the sample's own sample_rate, or else 16000."),
			{Name: "f_min", Type: op.Float, Default: 0.0, Min: new(0.0), Max: new(float64(maxRate)), Doc: "The lowest frequency, in Hz."},
			{Name: "f_max", Type: op.Float, Min: new(0.0), Max: new(float64(maxRate)), Doc: "The highest frequency. The default is half the sample rate."},
			count("n_stft", nil, 2, maxFrame, "The number of frequencies that the spectrogram must have. The default is any."),
			choice("norm", "slaney gives every filter the same area.", "none", slaney),
			choice("mel_scale", "The scale.", "htk", slaney),
		},
		Traits: op.Traits{Deterministic: true, Cost: 0.1},
	}, func(cfg op.Config) (edit, error) {
		p := cfg.Params
		mels := p.Int("n_mels")
		rate := newRateCheck(cfg, "sample_rate", "leave sample_rate out, or put audio.resample first")
		if p.Has("f_max") && p.Float("f_min") >= p.Float("f_max") {
			return edit{}, op.BadParam("f_min", "must be below f_max")
		}
		banks := plans[[2]int, *simd.Sparse]{build: func(key [2]int) (*simd.Sparse, error) { return melBank(p, key[0], key[1]) }}
		return edit{
			takes: spectra, readsRate: rate.reads,
			shape: func(dims []int) []int { dims[len(dims)-2] = mels; return dims },
			apply: func(c *clip) (err error) {
				hz := 16000
				if rate.stated != 0 || rate.present(c.item) {
					if hz, err = rate.of(c.item); err != nil {
						return err
					}
				}
				bank, err := banks.get([2]int{hz, c.last(2)})
				if err != nil {
					return err
				}
				n := c.last(1)
				return c.rewrite(2, []int{mels, n}, func(dst, src []float32) { bank.Apply(dst, n, src, n, n) })
			},
		}, nil
	})
}

func melBank(p op.Params, rate, bins int) (*simd.Sparse, error) {
	m := dsp.Mel{
		Mels: p.Int("n_mels"), Bins: bins, SampleRate: rate, Low: p.Float("f_min"), High: float64(rate / 2),
		Slaney: p.String("mel_scale") == slaney, UnitArea: p.String("norm") == slaney,
	}
	if p.Has("f_max") {
		m.High = p.Float("f_max")
	}
	switch {
	case p.Has("n_stft") && p.Int("n_stft") != bins:
		return nil, fmt.Errorf("the spectrogram has %d frequencies, but n_stft is %d; leave n_stft out", bins, p.Int("n_stft"))
	case bins < 2 || rate < 2:
		return nil, fmt.Errorf("a spectrogram of %d frequencies at %d Hz has no mel bands", bins, rate)
	case m.Low >= m.High:
		return nil, fmt.Errorf("f_min must be below half the sample rate, which is %d Hz", rate)
	}
	return m.Bank(), nil
}

func logMel() op.Operator {
	return operator(op.Spec{
		Name: "audio.log_mel",
		Doc: "Turns a waveform into Whisper's input features, channel x mel x time. " +
			"Put audio.pad_or_trim before it for the 3000 frames that the model takes.",
		Params: []op.Param{
			count("feature_size", 80, 1, maxMels, "The number of mel bands. Whisper large-v3 has 128."),
			count("sampling_rate", 16000, 2, maxRate, "The rate that the clip must have."),
			count("hop_length", 160, 1, maxFrame, "The samples from one frame to the next."),
			count("n_fft", 400, 2, maxFrame, "The samples in a frame."),
		},
		Traits: op.Traits{Deterministic: true, Cost: 0.9},
	}, func(cfg op.Config) (edit, error) {
		p := cfg.Params
		f := dsp.Framing{Size: p.Int("n_fft"), Hop: p.Int("hop_length"), Center: true, Padding: dsp.Reflect}
		rate := newRateCheck(cfg, "sampling_rate", "put audio.resample first")
		mel := dsp.Mel{Mels: p.Int("feature_size"), Bins: f.Bins(), SampleRate: rate.stated, High: 8000, Slaney: true, UnitArea: true}
		stft := sync.OnceValue(func() *dsp.STFT { return dsp.NewSTFT(f, dsp.Window("hann", f.Size)) })
		bank := sync.OnceValue(mel.Bank)
		return edit{
			takes: waveform, readsRate: rate.reads,
			shape: func(dims []int) []int { return withLast(dims, mel.Mels, knownFrames(f, dims, 1)) },
			apply: func(c *clip) error {
				if _, err := rate.of(c.item); err != nil {
					return err
				}
				frames, err := f.Frames(c.last(1))
				if err != nil {
					return err
				}
				// Whisper drops the last frame, keeps 80 dB below the peak, and maps that to about [-1, 1].
				return c.rewrite(1, []int{mel.Mels, frames - 1}, func(dst, src []float32) {
					stft().Power(dst, src, frames-1, bank())
					simd.Rescale(dst, simd.Log10(dst, 1e-10)-8, 4, 0.25)
				})
			},
		}, checkFrameSize(f.Size)
	})
}
