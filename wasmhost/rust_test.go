package wasmhost_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

const testPlugin = "../sdk/rust/test-plugin"

func TestRustSDK(t *testing.T) {
	var log bytes.Buffer
	p := load(t, wasmtest.Rust(t, testPlugin), wasmhost.Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
	apply := func(name string, c *op.Chunk) *op.Chunk { return run(t, c, bind(t, p, name, nil)) }

	t.Run("parameters", func(t *testing.T) {
		expect(t, run(t, labels(0), bind(t, p, "show_params", params{"type": 0.5})), `label=0 text=true -2 0.5 a [1, 2] None None`)
		all := params{"flag": false, "int": 8, "type": 1, "choice": "b", "ints": []int{}, "floats": 2.5, "strings": []string{"é", ""}}
		expect(t, run(t, labels(0), bind(t, p, "show_params", all)), `label=0 text=false 8 1 b [] Some([2.5]) Some(["é", ""])`)
		for want, raw := range map[string]params{
			"type is required": {}, "at most 8": {"type": 0, "int": 9}, "at most 255": {"type": 0, "ints": 256}, `"c"`: {"type": 0, "choice": "c"},
		} {
			_, err := tryBind(p, "show_params", raw)
			expectError(t, err, want)
		}
		operators := p.Provider().Operators
		spec := operators[slices.IndexFunc(operators, func(o op.Operator) bool { return o.Spec.Name == "show_params" })].Spec
		if spec.Doc != "Shows its parameters." || spec.Params[0].Doc != "Has a \"quoted\" word.\n\nAnd a second paragraph." {
			t.Errorf("the docs are %q and %q", spec.Doc, spec.Params[0].Doc)
		}
	})
	t.Run("random stream", func(t *testing.T) {
		for _, it := range apply("draw", labels(0, 0, 0, 0, 0)).Items {
			r := op.NewRand(it.Seed, op.Salt("draw"))
			want := []float64{r.Float64(), r.Uniform(-3, 0.1), float64(r.Below(1_000_003)), 0}
			if r.Chance(0.5) {
				want[3] = 1
			}
			if got := record.Elements[float64](*it.Get("draws")); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
	t.Run("kinds", func(t *testing.T) {
		expect(t, apply("increment", labels(1, math.MaxInt64, 3)), "label=2 | increment: the label is too large | label=4")
		expect(t, apply("is_even", labels(1, 2)), "dropped | label=2")
		expect(t, apply("twice", labels(5)), "(label=5, label=5)")
		c := texts("a b", "")
		c.Items[0].Set("label", record.NewScalar[int64](4))
		expect(t, apply("words", c), "(text=a label=4, text=b label=4) | dropped")
		expect(t, apply("label_to_target", labels(5, 6)), "target=key0=5 | target=key1=6")
		expect(t, apply("reverse", chunkOf("label", record.NewTensor([]int64{1, 2, 3}, 3))), "label=3 2 1")
		expect(t, apply("length", chunkOf("data", record.NewBytes(nil))), "data=bytes length=i32")
		expect(t, apply("top_row", chunkOf("image", image(4, 5))), "image=u8[1,5,3]")
	})
	t.Run("fields", func(t *testing.T) {
		expect(t, apply("increment@n", chunkOf("n", record.NewScalar[int64](1))), "n=2")
		expect(t, apply("increment", chunkOf("lable", record.NewScalar[int64](1))), `increment: unknown field "label"; did you mean "lable"?`) //nolint:misspell // On purpose.
		expect(t, apply("increment", chunkOf("label", record.NewString("x"), record.Value{})),
			`increment: field "label" is string, but the step needs i64 | increment: field "label" is null, but the step needs i64; `+
				"drop such samples with a `filter` on the field")
		expectError(t, apply("top_row_undeclared", chunkOf("image", image(4, 5))).Items[0].Err, "keep the type u8[4,5,3], but wrote u8[1,5,3]")
		planar := image(3, 3)
		planar.Role = record.Planar
		expectError(t, apply("top_row", chunkOf("image", planar)).Items[0].Err, "before channels_first")
		expectError(t, apply("hoard", chunkOf("image", image(1, 1))).Items[0].Err, "kept part of a sample")
	})
	t.Run("the cases of every SDK", func(t *testing.T) {
		tester := plugintest.Tester{Open: func(context.Context, op.Env, map[string]string) (op.Provider, io.Closer, error) {
			return p.Provider(), nil, nil
		}}
		for _, file := range []string{"structs.yaml", "fields.yaml", "warps.yaml"} {
			if report, err := tester.Cases(t.Context(), "../sdk/testdata/"+file); err != nil || report.Failed() > 0 {
				t.Error(report, err)
			}
		}
	})
	t.Run("bfloat16", func(t *testing.T) {
		halves := record.NewTensor([]uint16{record.ToBFloat16(3), record.ToBFloat16(-0.5)}, 2)
		halves.DType = record.BFloat16
		got := record.Elements[uint16](*apply("halve", chunkOf("data", halves)).Items[0].Get("data"))
		if want := []uint16{record.ToBFloat16(1.5), record.ToBFloat16(-0.25)}; !slices.Equal(got, want) {
			t.Errorf("got %x, want %x", got, want)
		}
	})
	t.Run("panic", func(t *testing.T) {
		source, err := os.ReadFile(testPlugin + "/src/lib.rs")
		if err != nil {
			t.Fatal(err)
		}
		before, _, _ := strings.Cut(string(source), "[7; 10]")
		line := strconv.Itoa(strings.Count(before, "\n") + 1)
		expect(t, apply("look_up", labels(1, 12, 3)),
			"label=7 | look_up: panicked at test-plugin/src/lib.rs:"+line+": index out of bounds: the len is 10 but the index is 12 | label=7")
	})
	t.Run("log", func(t *testing.T) {
		expect(t, apply("shout", texts("straße")), "text=STRASSE")
		if want := `level=WARN msg="shouting straße" step=shout`; !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &log)
		}
	})
	t.Run("every value survives the trip", func(t *testing.T) {
		for _, sample := range vectorSamples(t) {
			got := apply("identity", &op.Chunk{Items: []op.Item{{Sample: sample.Clone()}}}).Items[0]
			if got.Err != nil || !bytes.Equal(record.Marshal(got.Sample), record.Marshal(sample)) {
				t.Errorf("%s came back as %s (error: %v)", showSample(sample), showSample(got.Sample), got.Err)
			}
		}
	})
}

func TestRustAssets(t *testing.T) {
	module := wasmtest.Rust(t, testPlugin)
	p := load(t, module, wasmhost.Options{Assets: map[string][]byte{"blocklist": []byte("spam\néclair\n")}})
	expect(t, run(t, texts("buy spam", "ham", "un éclair"), bind(t, p, "blocklist", nil)), "dropped | text=ham | dropped")

	bare := load(t, module, wasmhost.Options{})
	_, err := tryBind(bare, "blocklist", nil)
	expectError(t, err, `set-up failed: no asset "blocklist"`)
	if bare.Provider().Operators[0].Code == p.Provider().Operators[0].Code {
		t.Error("Code does not cover the assets")
	}
}

func vectorSamples(t *testing.T) (samples []record.Sample) {
	var vectors struct{ Frames []struct{ Frame string } }
	text, err := os.ReadFile("../sdk/testdata/vectors.json")
	if err := errors.Join(err, json.Unmarshal(text, &vectors)); err != nil {
		t.Fatal(err)
	}
	for _, v := range vectors.Frames {
		frame, hexErr := hex.DecodeString(v.Frame)
		decoded, err := record.Unmarshal(frame)
		if err := errors.Join(hexErr, err); err != nil {
			t.Fatal(err)
		}
		samples = append(samples, decoded...)
	}
	return samples
}
