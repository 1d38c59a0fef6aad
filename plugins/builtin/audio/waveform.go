package audio

import (
	"errors"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/dsp"
)

func toMono() op.Operator {
	return operator(op.Spec{
		Name: "audio.to_mono", Doc: "Averages the channels into one.",
		Params: []op.Param{{Name: "keepdim", Type: op.Bool, Default: true, Doc: "Keep the channel axis. Without it, later steps give no such axis either."}},
		Traits: op.Traits{Deterministic: true, Cost: 0.15},
	}, func(cfg op.Config) (edit, error) {
		shape := func(dims []int) []int {
			if time := dims[len(dims)-1:]; len(dims) == 1 || !cfg.Params.Bool("keepdim") {
				return time
			}
			return []int{1, dims[1]}
		}
		return edit{takes: waveform, shape: shape, apply: func(c *clip) error {
			if c.Shape.Rank() == 1 {
				return nil
			}
			dims := shape(c.Shape.Slice())
			switch c.Shape.Dim(0) {
			case 0:
				return errors.New("the clip has no channels")
			case 1:
				c.Shape, c.Role = record.Dims(dims...), roleAfter(c.Role, 2, len(dims))
				c.item.Set(c.field, c.Value)
				return nil
			}
			return c.rewrite(2, dims, average)
		}}, nil
	})
}

// average sets dst to the mean of the two or more rows of src.
func average(dst, src []float32) {
	n, sum := len(dst), src
	if n == 0 {
		return
	}
	channels := float32(len(src) / n)
	for src = src[n:]; len(src) > n; src, sum = src[n:], dst {
		for i, x := range src[:n] {
			dst[i] = sum[i] + x
		}
	}
	for i, x := range src {
		dst[i] = (sum[i] + x) / channels
	}
}

func padOrTrim() op.Operator {
	return operator(op.Spec{
		Name: "audio.pad_or_trim", Doc: "Cuts the end of a clip, or adds zeros there, to give it one length.",
		Params: []op.Param{count("length", 480000, 1, maxValues, "In samples. The default is Whisper's 30 seconds at 16 kHz.")},
		Traits: op.Traits{Deterministic: true, Cost: 0.05},
	}, func(cfg op.Config) (edit, error) {
		length := cfg.Params.Int("length")
		return edit{
			takes: waveform,
			shape: func(dims []int) []int { return withLast(dims, length) },
			apply: func(c *clip) error {
				return c.rewrite(1, []int{length}, func(dst, src []float32) { clear(dst[copy(dst, src):]) })
			},
		}, nil
	})
}

func resample() op.Operator {
	const kaiser = "sinc_interp_kaiser"
	return operator(op.Spec{
		Name: "audio.resample", Doc: "Changes a clip's sample rate with a windowed sinc filter, and sets sample_rate.",
		Params: []op.Param{
			count("new_freq", 16000, 1, maxRate, "The rate to change to, in Hz."),
			count("orig_freq", nil, 1, maxRate, "The clip's rate, for samples that have no sample_rate field. Where they have one, it must agree."),
			choice("resampling_method", "The filter's window.", "sinc_interp_hann", kaiser),
			count("lowpass_filter_width", 6, 1, 512, "The filter's zero crossings on each side. More are sharper and slower."),
			{Name: "rolloff", Type: op.Float, Default: 0.99, Min: new(0.01), Max: new(1.0), Doc: "The cutoff, as a share of the lower Nyquist frequency."},
			{Name: "beta", Type: op.Float, Default: 14.769656459379492, Min: new(0.0), Max: new(100.0), Doc: "The shape of the Kaiser window."},
		},
		Traits: op.Traits{Deterministic: true, Cost: 0.2},
	}, func(cfg op.Config) (edit, error) {
		p := cfg.Params
		to := p.Int("new_freq")
		sinc := dsp.Sinc{Crossings: p.Int("lowpass_filter_width"), Rolloff: p.Float("rolloff"), Kaiser: p.String("resampling_method") == kaiser, Beta: p.Float("beta")}
		filters := plans[int, *dsp.Resampler]{build: func(from int) (*dsp.Resampler, error) { return dsp.NewResampler(from, to, sinc) }}
		rate := newRateCheck(cfg, "orig_freq", "leave orig_freq out")
		if !rate.reads && !p.Has("orig_freq") {
			return edit{}, op.BadParam("orig_freq", "is required, as the samples have no field %s", rate.field)
		}
		return edit{
			takes: waveform, readsRate: rate.reads, writesRate: true,
			shape: func(dims []int) []int { return withLast(dims, anyDim) },
			apply: func(c *clip) error {
				from, err := rate.of(c.item)
				if err != nil {
					return err
				}
				c.item.Set(rate.field, record.NewScalar(int64(to)))
				if from == to {
					return nil
				}
				r, err := filters.get(from)
				if err != nil {
					return err
				}
				return c.rewrite(1, []int{r.Len(c.last(1))}, r.Apply)
			},
		}, nil
	})
}
