package audio

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

type use struct {
	name   string
	params map[string]any
}

var speech = []use{
	{"audio.decode", nil},
	{"audio.to_mono", nil},
	{"audio.resample", map[string]any{"new_freq": 8000}},
	{"audio.spectrogram", nil},
	{"audio.time_stretch", map[string]any{"fixed_rate": 0.8}},
	{"audio.time_mask", map[string]any{"time_mask_param": 80, "p": 0.3}},
	{"audio.frequency_mask", map[string]any{"freq_mask_param": 80, "iid_masks": true}},
	{"audio.mel_scale", map[string]any{"n_mels": 256}},
}

var whisper = []use{{"audio.decode", nil}, {"audio.resample", nil}, {"audio.pad_or_trim", nil}, {"audio.log_mel", nil}}

func bind(t testing.TB, uses []use) (steps []*op.Step) {
	t.Helper()
	var catalog op.Catalog
	if err := catalog.Add("", Provider()); err != nil {
		t.Fatal(err)
	}
	schema := record.Schema{}.With("data", record.Type{Kind: record.Bytes})
	for _, u := range uses {
		o, _ := catalog.Operator(u.name)
		params, err := op.NewParams(o.Spec.Params, u.params)
		if err != nil {
			t.Fatal(err)
		}
		step, err := o.Bind(op.Config{ID: u.name, Params: params, In: schema})
		if err != nil {
			t.Fatal(err)
		}
		steps, schema = append(steps, step), step.Out
	}
	return steps
}

func fileSample(t testing.TB, path string) record.Sample {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return record.Sample{Seed: 1, Fields: []record.Field{{Name: "data", Value: record.NewBytes(data)}}}
}

// apply runs the step on a shared view of s.
func apply(t testing.TB, step *op.Step, s record.Sample, memory op.Memory) record.Sample {
	c := op.Chunk{Items: []op.Item{{Sample: s.Share()}}, Memory: memory}
	if err := step.Kernel.Run(t.Context(), &c); err != nil || c.Items[0].Err != nil {
		t.Fatal(step.ID, err, c.Items[0].Err)
	}
	return c.Items[0].Sample
}

// dirty is memory that is full of NaNs, which shows any part of a result that a kernel leaves unset.
type dirty struct{}

func (dirty) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }
func (dirty) Alloc(n int) []byte {
	memory := record.NewAligned(n)
	for i := range memory {
		memory[i] = 0xff
	}
	return memory
}

// The Python tests check the values against other libraries. This one checks that every CPU and
// build gives the same bits, so a change here needs a new value of `decoders` if a decoder made it.
func TestBitsAreFrozen(t *testing.T) {
	for name, want := range map[string]string{
		"mono.mp3":    "1f87fdc5bcd5c08e",
		"stereo.mp3":  "dfabada2ccd36007",
		"stereo.ogg":  "44cefc4a067aa7be",
		"stereo.flac": "365cdc1cc725ec8a",
	} {
		digest := xxhash.New()
		for _, steps := range [][]*op.Step{bind(t, speech), bind(t, whisper)} {
			s := fileSample(t, filepath.Join("testdata", name))
			for _, step := range steps {
				before := s.Clone()
				next := apply(t, step, s, dirty{})
				if !s.Fields[0].Value.Equal(before.Fields[0].Value) {
					t.Errorf("%s wrote to a shared input", step.ID)
				}
				got := *next.Get(audioField)
				if promised, _ := step.Out.Lookup(audioField); promised.Conflicts(got.Type()) || promised.Role != got.Role {
					t.Errorf("%s promised %v, and gave %v", step.ID, promised, got.Type())
				}
				if !got.Equal(*new(apply(t, step, s, nil)).Get(audioField)) {
					t.Errorf("%s depends on what was in its memory", step.ID)
				}
				_, _ = digest.Write(got.Data)
				s = next
			}
		}
		if got := fmt.Sprintf("%016x", digest.Sum64()); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// arena hands out the same memory after each reset, as the executor's pool would.
type arena struct {
	dirty
	memory []byte
	used   int
}

func (a *arena) Alloc(n int) []byte {
	start := a.used
	a.used += (n + 63) &^ 63
	return a.memory[start:][:n]
}

// BenchmarkSteps gives each step's cost per input byte, on the file that CEDAR_BENCH_CLIP names or a small one.
func BenchmarkSteps(b *testing.B) {
	path := os.Getenv("CEDAR_BENCH_CLIP")
	if path == "" {
		path = "testdata/stereo.mp3"
	}
	memory := arena{memory: record.NewAligned(1 << 28)}
	for _, uses := range [][]use{speech, whisper} {
		s := fileSample(b, path)
		for _, step := range bind(b, uses) {
			b.Run(step.ID, func(b *testing.B) {
				b.SetBytes(int64(s.Size()))
				for b.Loop() {
					memory.used = 0
					apply(b, step, s, &memory)
				}
			})
			s = apply(b, step, s, nil)
		}
	}
}
