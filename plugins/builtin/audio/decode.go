package audio

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/flac"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/mp3"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/vorbis"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/wav"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
)

// decoders is part of cache keys. Raise it with any change to the bits that a file decodes to.
const decoders = "audio decoders 1"

// libraries names what the samples rest on. No step can tell beforehand whether its files will need FFmpeg.
func libraries() string { return strings.TrimSpace(decoders + " " + media.Version()) }

// MP3 has no magic bytes, so it comes last.
var formats = []struct {
	name   string
	sniff  func([]byte) bool
	decode func(bitstream.File, bitstream.Span, bitstream.Sink) error
}{
	{"WAV", wav.Sniff, wav.Decode},
	{"FLAC", flac.Sniff, flac.Decode},
	{"Ogg", vorbis.Sniff, vorbis.Decode},
	{"MP3", mp3.Sniff, mp3.Decode},
}

var fileType = record.Type{Kind: record.Bytes}

func decode() op.Operator {
	clipType := record.TensorType(record.Float32, record.Audio, anyDim, anyDim)
	spec := op.Spec{
		Name: "audio.decode", Kind: op.Map,
		Doc: "Decodes a WAV, FLAC, MP3 or Ogg Vorbis file to float32, channel x time, and with FFmpeg also Opus, AAC and the sound of a video. " +
			"The format is told from the first bytes, not from the name. The field with the file is removed.",
		Params: []op.Param{
			{Name: "output", Type: op.String, Default: audioField, Doc: "The field for the waveform. With another name, the rate goes in NAME_sample_rate."},
			count("max_samples", 1<<28, 1, maxValues, "A clip with more samples, over all channels, is refused."),
			{Name: "offset", Type: op.Any, Doc: "Where the clip starts: seconds from the first sample, or the field that has them. By default 0."},
			{Name: "duration", Type: op.Any, Doc: "How long the clip is at most: seconds, or the field that has them. By default it runs to the end."},
		},
		Reads:  []op.Port{{Field: "data", Type: fileType}},
		Writes: []op.Port{{Field: audioField, Type: clipType}, {Field: rateField(audioField), Type: rateType}},
		Traits: op.Traits{Deterministic: true, Cost: 20},
	}
	return op.Operator{Spec: spec, Libraries: libraries(), Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := newStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		d := decoder{from: step.Reads[0], to: cfg.Params.String("output"), limit: cfg.Params.Int("max_samples"), budget: cfg.Memory}
		if d.to == "" || d.to == record.KeyField {
			return nil, op.BadParam("output", "cannot be %q", d.to)
		}
		if d.cut, err = newCut(cfg); err != nil {
			return nil, err
		}
		if d.cut.given() {
			step.Reads, step.Opens = append(step.Reads, d.cut.fields()...), d.from
		}
		rate := rateField(d.to)
		step.Writes, step.Out = []string{d.to, rate}, cfg.In.Without(d.from).With(d.to, clipType).With(rate, rateType)
		step.Kernel = op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
			return op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error { return d.decode(ctx, c, it) }).Run(ctx, c)
		})
		return step, nil
	}}
}

type decoder struct {
	from, to string
	limit    int
	cut      cut
	budget   op.Budget
}

func (d decoder) decode(ctx context.Context, c *op.Chunk, it *op.Item) error {
	v, err := it.Need(d.from)
	if err != nil {
		return err
	}
	if v.Kind != record.Bytes {
		return op.Mismatch(d.from, v.Type(), fileType)
	}
	span, err := d.cut.of(it)
	if err != nil {
		return err
	}
	var unread op.Unread
	if it.Unread != nil && it.Unread.Field() == d.from {
		unread, it.Unread = it.Unread, nil
	}
	in, err := media.Open(ctx, c, unread, v.Data, d.budget)
	if err != nil {
		return err
	}
	defer in.Close()
	s := sink{chunk: c, limit: d.limit}
	if err := decodeFile(ctx, in, span, &s); err != nil {
		return err
	}
	it.Delete(d.from)
	it.Set(d.to, s.clip)
	it.Set(rateField(d.to), record.NewScalar(int64(s.rate)))
	return nil
}

func decodeFile(ctx context.Context, in media.Input, span bitstream.Span, s *sink) error {
	f, err := openFile(ctx, in, span)
	if err != nil {
		return err
	}
	if container := media.SoundContainer(f.head); container != "" {
		return decodeWithFFmpeg(ctx, in, container, span, s)
	}
	for _, format := range formats {
		if format.sniff(f.head) {
			if err := format.decode(f, span, s); err != nil {
				return fmt.Errorf("cannot decode %s: %w", format.name, err)
			}
			return nil
		}
	}
	return fmt.Errorf("the file is not WAV, FLAC, MP3 or Ogg, nor AAC, MP4, Matroska, WebM or AVI; it starts with %q", f.head[:min(len(f.head), 12)])
}

func decodeWithFFmpeg(ctx context.Context, in media.Input, container string, span bitstream.Span, s *sink) error {
	// The step works without FFmpeg, so a stray file that needs it obeys on_error as any other that cannot be read.
	if err := media.Available(); err != nil {
		return fmt.Errorf("the file is Opus, AAC or a video: %v", err)
	}
	sound, err := media.IndexSound(ctx, in, container)
	if err != nil {
		return err
	}
	from, to, err := span.Samples(sound.Rate(), sound.Len())
	if err != nil {
		return err
	}
	out, err := s.Alloc(sound.Rate(), sound.Channels(), to-from)
	if err != nil {
		return err
	}
	return sound.Decode(ctx, in, from, out)
}

// sink gives a decoder memory from a chunk.
type sink struct {
	chunk       *op.Chunk
	limit, rate int
	clip        record.Value
}

func (s *sink) Admit(samples int) error {
	if samples > s.limit {
		return fmt.Errorf("the clip has %d samples or more, which is over the limit of %d; raise max_samples if that size is real", samples, s.limit)
	}
	return nil
}

func (s *sink) Reserve(bytes int) error { return s.chunk.Reserve(int64(bytes)) }

func (s *sink) Alloc(rate, channels, length int) ([]float32, error) {
	if err := errors.Join(checkRate(rate), s.Admit(channels*length)); err != nil {
		return nil, err
	}
	if err := s.Reserve(channels * length * record.Float32.Size()); err != nil {
		return nil, err
	}
	s.rate, s.clip = rate, s.chunk.Tensor(record.Float32, record.Audio, record.Dims(channels, length))
	return record.Elements[float32](s.clip), nil
}
