//go:build cgo

package jpeg

import (
	"bytes"
	"errors"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image/internal/jpegtest"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// checkRegions compares random parts of a file, without a seek index and with one, with libjpeg's own decode of the whole.
func checkRegions(t *testing.T, rng *op.Rand, data []byte, about any) {
	t.Helper()
	f, err := Open(data)
	if err != nil || f.Width*f.Height > 1<<18 || len(data) > largestPooled {
		return
	}
	f.Reduce(max(rng.Below(6)-2, 0))
	r := f.bounds()
	whole, wantErr := f.decode(r, record.NewAligned, nil, &seekIndex{})
	f.Indexes = kept{}
	// Each region is decoded twice. The second region makes the index, and later ones use it.
	for i := range 10 {
		size := 0
		if i > 1 && i%2 == 1 {
			size = anySize(rng, f)
		}
		got, err := f.decodeByIndex(r, record.NewAligned, testWorkspace, size)
		if (err == nil) != (wantErr == nil) || err != nil && err.Error() != wantErr.Error() {
			t.Fatalf("%+v, %+v: the error is %v, but for the whole it is %v", about, r, err, wantErr)
		}
		for y := 0; err == nil && y < r.Height; y++ {
			if !bytes.Equal(got.Row(y), whole.Sub(r).Row(y)) {
				t.Fatalf("%+v, halved %d times, %+v, turn %d: row %d differs from the whole decode", about, f.halvings, r, i, y)
			}
		}
		if i%2 == 0 {
			continue
		}
		r.X, r.Y = rng.Below(whole.Width), rng.Below(whole.Height)
		r.Width, r.Height = 1+rng.Below(whole.Width-r.X), 1+rng.Below(whole.Height-r.Y)
	}
}

func TestAnyRegionEqualsLibjpegsWholeDecode(t *testing.T) {
	for seed := range uint64(1100) {
		rng := op.NewRand(seed, 0)
		form := jpegtest.AnyForm(&rng, 160, 80)
		data := jpegtest.Encode(&rng, form)
		checkRegions(t, &rng, data, form)
		checkRegions(t, &rng, jpegtest.Damage(&rng, data), []any{"damaged", seed, form})
	}
}

func decodeCorner(data []byte) ([]byte, error) {
	f, err := Open(data)
	if err != nil {
		return nil, err
	}
	v, err := f.Decode(pixel.Rect{Width: 1, Height: 1}, record.NewAligned)
	if err != nil {
		return nil, err
	}
	return v.Row(0), nil
}

func TestEveryCutIsAnErrorButALostEndMarkerIsNot(t *testing.T) {
	for _, form := range []jpegtest.Form{{}, {Restart: 1}, {Progressive: true}, {Progressive: true, Restart: 2}} {
		form.Width, form.Height, form.Channels, form.Quality, form.Noise, form.Sampling = 40, 40, 3, 80, 64, [2]int{2, 2}
		data := jpegtest.Encode(new(op.NewRand(1, 0)), form)
		for n := range len(data) - 2 {
			if _, err := decodeCorner(data[:n]); !errors.Is(err, codec.ErrJPEGCutShort) {
				t.Fatalf("%+v cut to %d of %d bytes: %v", form, n, len(data), err)
			}
		}
		want, _ := decodeCorner(data)
		for _, file := range [][]byte{data[:len(data)-2], data[:len(data)-1], append(bytes.Clone(data), "more"...)} {
			if got, err := decodeCorner(file); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%+v as %d of %d bytes: %v, %v; want %v", form, len(file), len(data), got, err, want)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(12) {
		rng := op.NewRand(seed, 0)
		f.Add(jpegtest.Encode(&rng, jpegtest.AnyForm(&rng, 50, 40)), seed)
	}
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) { checkRegions(t, new(op.NewRand(seed, 0)), data, seed) })
}
