package audio

import (
	"math"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/dsp"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/portable"
)

const maxFrame = 1 << 16

func spectrogram() op.Operator {
	return operator(op.Spec{
		Name: "audio.spectrogram", Doc: "Turns a waveform into a spectrogram, channel x frequency x time.",
		Params: []op.Param{
			count("n_fft", 400, 2, maxFrame, "The samples in a frame. There are n_fft / 2 + 1 frequencies."),
			count("win_length", nil, 1, maxFrame, "The window's length. The default is n_fft."),
			count("hop_length", nil, 1, maxFrame, "The samples from one frame to the next. The default is half of win_length."),
			count("pad", 0, 0, maxValues, "The zeros to add at each end first."),
			choice("window", "The window, in its periodic form.", "hann", "hamming", "rectangular"),
			{Name: "power", Type: op.Float, Default: 2.0, Min: new(0.01), Max: new(8.0), Doc: "The exponent of the magnitude."},
			{Name: "normalized", Type: op.Any, Default: false, Doc: "true or window divides magnitudes by the window's Euclidean norm, and frame_length by the root of n_fft."},
			{Name: "center", Type: op.Bool, Default: true, Doc: "Pad each end by half a frame, so that frame t is centred on sample t * hop_length."},
			choice("pad_mode", "What center pads with.", string(dsp.Reflect), string(dsp.Constant), string(dsp.Replicate), string(dsp.Circular)),
		},
		Traits: op.Traits{Deterministic: true, Cost: 0.7},
	}, func(cfg op.Config) (edit, error) {
		p := cfg.Params
		f, length, err := framing(p)
		if err != nil {
			return edit{}, err
		}
		switch p["normalized"] {
		case false, true, "window", "frame_length":
		default:
			return edit{}, op.BadParam("normalized", "must be true, false, window or frame_length")
		}
		stft := sync.OnceValue(func() *dsp.STFT { return dsp.NewSTFT(f, window(p, f.Size, length)) })
		return edit{
			takes: waveform,
			shape: func(dims []int) []int { return withLast(dims, f.Bins(), knownFrames(f, dims, 0)) },
			apply: func(c *clip) error {
				frames, err := f.Frames(c.last(1))
				if err != nil {
					return err
				}
				return c.rewrite(1, []int{f.Bins(), frames}, func(dst, src []float32) {
					stft().Power(dst, src, frames, nil)
					raise(dst, p.Float("power")/2)
				})
			},
		}, nil
	})
}

// framing also returns the window's length.
func framing(p op.Params) (f dsp.Framing, length int, err error) {
	f = dsp.Framing{Size: p.Int("n_fft"), Zeros: p.Int("pad"), Center: p.Bool("center"), Padding: dsp.Padding(p.String("pad_mode"))}
	if length = f.Size; p.Has("win_length") {
		length = p.Int("win_length")
	}
	if f.Hop = max(length/2, 1); p.Has("hop_length") {
		f.Hop = p.Int("hop_length")
	}
	if !f.Center {
		f.Padding = dsp.Constant
	}
	if length > f.Size {
		return f, 0, op.BadParam("win_length", "must be at most n_fft, which is %d", f.Size)
	}
	return f, length, checkFrameSize(f.Size)
}

func checkFrameSize(n int) error {
	if !dsp.Transformable(n) {
		return op.BadParam("n_fft", "has too large a prime factor; use a power of two, or another size near %d", n)
	}
	return nil
}

// knownFrames is the number of frames in a clip of these dimensions, less those dropped, or anyDim.
func knownFrames(f dsp.Framing, dims []int, dropped int) int {
	frames, err := f.Frames(dims[len(dims)-1])
	if err != nil || dims[len(dims)-1] == anyDim {
		return anyDim
	}
	return frames - dropped
}

// window returns the window in the middle of a frame, scaled as `normalized` asks.
func window(p op.Params, size, length int) []float64 {
	frame := make([]float64, size)
	copy(frame[(size-length)/2:], dsp.Window(p.String("window"), length))
	energy := 0.0
	switch p["normalized"] {
	case false:
		return frame
	case "frame_length":
		energy = float64(size)
	default:
		for _, w := range frame {
			energy += float64(w * w)
		}
	}
	for i := range frame {
		frame[i] /= math.Sqrt(energy)
	}
	return frame
}

func raise(values []float32, exponent float64) {
	switch exponent {
	case 1:
	case 0.5:
		for i, x := range values {
			values[i] = float32(math.Sqrt(float64(x)))
		}
	default:
		for i, x := range values {
			values[i] = float32(portable.Pow(float64(x), exponent))
		}
	}
}
