package audio

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/flac"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/mp3"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/vorbis"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/wav"
)

// decoders is part of cache keys. Raise it with any change to the bits that a file decodes to.
const decoders = "audio decoders 1"

// MP3 has no magic bytes, so it comes last.
var formats = []struct {
	name   string
	sniff  func([]byte) bool
	decode func([]byte, bitstream.Sink) error
}{
	{"WAV", wav.Sniff, wav.Decode},
	{"FLAC", flac.Sniff, flac.Decode},
	{"Ogg", vorbis.Sniff, vorbis.Decode},
	{"MP3", mp3.Sniff, mp3.Decode},
}

func decode() op.Operator {
	encoded, clipType := record.Type{Kind: record.Bytes}, record.TensorType(record.Float32, record.Audio, anyDim, anyDim)
	spec := op.Spec{
		Name: "audio.decode", Kind: op.Map,
		Doc: "Decodes a WAV, FLAC, MP3 or Ogg Vorbis file to float32, channel x time. " +
			"The format is told from the first bytes, not from the name. The field with the file is removed.",
		Params: []op.Param{
			{Name: "output", Type: op.String, Default: audioField, Doc: "The field for the waveform. With another name, the rate goes in NAME_sample_rate."},
			count("max_samples", 1<<28, 1, maxValues, "A clip with more samples, over all channels, is refused."),
		},
		Reads:  []op.Port{{Field: "data", Type: encoded}},
		Writes: []op.Port{{Field: audioField, Type: clipType}, {Field: rateField(audioField), Type: rateType}},
		Traits: op.Traits{Deterministic: true, Cost: 20},
	}
	return op.Operator{Spec: spec, Libraries: decoders, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := newStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		from, to, limit := step.Reads[0], cfg.Params.String("output"), cfg.Params.Int("max_samples")
		if to == "" || to == record.KeyField {
			return nil, op.BadParam("output", "cannot be %q", to)
		}
		rate := rateField(to)
		step.Writes, step.Out = []string{to, rate}, cfg.In.Without(from).With(to, clipType).With(rate, rateType)
		step.Kernel = op.Each(cfg.ID, func(c *op.Chunk, it *op.Item) error {
			v, err := it.Need(from)
			if err != nil {
				return err
			}
			if v.Kind != record.Bytes {
				return op.Mismatch(from, v.Type(), encoded)
			}
			s := sink{chunk: c, limit: limit}
			if err := decodeFile(v.Data, &s); err != nil {
				return err
			}
			it.Delete(from)
			it.Set(to, s.clip)
			it.Set(rate, record.NewScalar(int64(s.rate)))
			return nil
		})
		return step, nil
	}}
}

func decodeFile(data []byte, s *sink) error {
	if len(data) == 0 {
		return errors.New("the file is empty")
	}
	data, err := skipID3(data)
	if err != nil {
		return err
	}
	for _, format := range formats {
		if format.sniff(data) {
			if err := format.decode(data, s); err != nil {
				return fmt.Errorf("cannot decode %s: %w", format.name, err)
			}
			return nil
		}
	}
	return fmt.Errorf("the file is not WAV, FLAC, MP3 or Ogg Vorbis; it starts with %q", data[:min(len(data), 12)])
}

// skipID3 drops leading ID3v2 tags, which taggers put before any format.
func skipID3(data []byte) ([]byte, error) {
	const headerSize, hasFooter = 10, 0x10
	for len(data) >= headerSize && bytes.HasPrefix(data, []byte("ID3")) {
		size := 0
		for _, b := range data[6:headerSize] {
			size = size<<7 | int(b&0x7f)
		}
		if size += headerSize; data[5]&hasFooter != 0 {
			size += headerSize
		}
		if size >= len(data) {
			return nil, fmt.Errorf("%w: it ends with its ID3 tag", bitstream.ErrTruncated)
		}
		data = data[size:]
	}
	return data, nil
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
