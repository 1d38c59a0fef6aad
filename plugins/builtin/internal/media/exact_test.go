//go:build cgo && linux

package media

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var requests = flag.Int("requests", 600, "how many random requests to hold to PyAV")

func TestTablesListPyAVsFrames(t *testing.T) {
	for _, s := range corpus() {
		s.expectTable(t)
	}
}

func (s sample) expectTable(t *testing.T) {
	t.Helper()
	table, err := Index(t.Context(), Input{Data: s.data})
	if err != nil {
		t.Errorf("%s: %v", s.name, err)
		return
	}
	if table.Len() != len(s.frames) {
		t.Errorf("%s has %d frames, and PyAV finds %d", s.name, table.Len(), len(s.frames))
		return
	}
	all, times := make([]int, table.Len()), []float64{}
	for n, f := range s.frames {
		all[n] = n
		if f.Time != nil {
			times = append(times, *f.Time)
		}
	}
	s.expect(t, Input{Data: s.data}, all...)
	// AVI has no times of display, so PyAV guesses them where frames may be reordered.
	if strings.HasSuffix(s.name, ".avi") && (table.Counted || table.codec() == "h264") {
		return
	}
	slices.Sort(times)
	for n, want := range times {
		if got := table.Time(n); math.Abs(got-want) > 1e-9 || table.Time(table.At(got)) != got {
			t.Errorf("%s: frame %d is at %v, where frame %d is on show; PyAV has %v", s.name, n, got, table.At(got), want)
			return
		}
	}
}

func randomFrames(rng *rand.Rand, length int) (frames []int) {
	count := 1 + rng.IntN(8)
	if rng.IntN(2) == 0 {
		for n, stride := rng.IntN(length), 1+rng.IntN(5); n < length && len(frames) < count; n += stride {
			frames = append(frames, n)
		}
		return frames
	}
	for range (count + 1) / 2 {
		frames = append(frames, rng.IntN(length))
	}
	return frames
}

func TestRandomRequestsGivePyAVsFrames(t *testing.T) {
	rng, failed := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range *requests {
		s := corpus()[rng.IntN(len(corpus()))]
		frames := randomFrames(rng, len(s.frames))
		failed[s.name] = failed[s.name] || !s.expect(t, Input{Data: s.data}, frames...)
	}
}

// Real files are used if there are any, and only with more than the usual requests, since PyAV must decode them whole.
func TestRealFilesGivePyAVsFrames(t *testing.T) {
	paths := []string{named("h264.mp4").path}
	if data := os.Getenv("CEDAR_TEST_DATA"); data != "" && *requests >= 10_000 {
		paths = append(paths, must(filepath.Glob(filepath.Join(data, "video/forms/*")))...)
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for _, s := range withOracle(paths) {
		s.expectTable(t)
		for range 5 {
			s.expect(t, Input{Data: s.data}, randomFrames(rng, len(s.frames))...)
		}
	}
}
