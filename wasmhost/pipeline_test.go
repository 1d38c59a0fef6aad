package wasmhost_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// openFaulty opens a pipeline of 20 samples, where the guest is told to do act on the one named 07.
func openFaulty(t *testing.T, act int64, onError string) *engine.Loader {
	dir := t.TempDir()
	err := errors.Join(os.WriteFile(filepath.Join(dir, "faults.wasm"), faultsModule(t), 0o600), os.Mkdir(filepath.Join(dir, "data"), 0o700))
	for i := range 20 {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "data", fmt.Sprintf("%02d", i)), []byte("x"), 0o600))
	}
	spec := op.Spec{Name: "label", Kind: op.Map, Writes: []op.Port{{Field: "label"}}}
	label := op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error {
			it.Set("label", record.NewScalar(map[string]int64{"07": act}[it.Key]))
			return nil
		})
		return step, err
	}}
	doc, parseErr := engine.Parse([]byte(`
version: 1
plugins: {guest: {path: faults.wasm, limits: {time: 250ms, memory: 8MiB}}}
source: {files: {path: data}}
steps: [label, guest.act, guest.act, batch: 4]
on_error: `+onError), filepath.Join(dir, "pipeline.yaml"))
	if err := errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	loader, err := engine.Open(t.Context(), doc, engine.Options{Workers: 2}, op.Provider{Operators: []op.Operator{label}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = loader.Close() })
	return loader
}

// sumEpoch adds up the labels, each of which the two steps take from 0 to 2.
func sumEpoch(t *testing.T, loader *engine.Loader) (sum int64, err error) {
	for {
		batch, err := loader.Next(t.Context())
		if err == io.EOF {
			return sum, nil
		} else if err != nil {
			return sum, err
		}
		for _, label := range record.Elements[int64](*batch.Get("label")) {
			sum += label
		}
		batch.Release()
	}
}

func TestAFaultEndsOnlyItsOwnPipeline(t *testing.T) {
	t.Setenv("CEDAR_CACHE_DIR", t.TempDir())
	const skip = "{skip: {max_fraction: 0.05}}"
	healthy := openFaulty(t, 0, "fail")
	for _, test := range []struct {
		act     int64
		onError string
		want    error
	}{
		{loop, skip, wasmhost.ErrTime},
		{recurseDeep, "fail", wasmhost.ErrStack},
		{growMemory, "fail", wasmhost.ErrMemory},
	} {
		_, err := sumEpoch(t, openFaulty(t, test.act, test.onError))
		if failed, ok := errors.AsType[*engine.SampleError](err); !ok || failed.Key != "07" || failed.Step != "guest.act" || !errors.Is(err, test.want) {
			t.Errorf("got %v, want %v", err, test.want)
		}
		if sum, err := sumEpoch(t, healthy); sum != 40 || err != nil {
			t.Errorf("the other pipeline gave %d, %v", sum, err)
		}
	}
	if sum, err := sumEpoch(t, openFaulty(t, trap, skip)); sum != 38 || err != nil {
		t.Errorf("skipping a trap gave %d, %v", sum, err)
	}
}
