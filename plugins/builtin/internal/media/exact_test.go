//go:build cgo && linux

package media

import (
	"encoding/binary"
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

func TestFramesSayHowToShowThem(t *testing.T) {
	corpus()
	runFFmpeg("-i h264.mp4 -map 0:v -frames 1 -pix_fmt yuv422p10le -colorspace bt2020nc -color_range pc -color_trc smpte2084 " +
		"-color_primaries bt2020 -c:v libvpx-vp9 coloured.mp4")
	in := Input{Data: must(os.ReadFile(inScratch("coloured.mp4")))}
	check(Decode(t.Context(), in, must(Index(t.Context(), in)), []int{0}, func(_ int, f *Frame) error {
		got := []int{f.Depth, f.ShiftX, f.ShiftY, int(f.Matrix), f.Transfer, f.Primaries, f.Strides[1], len(f.Planes[2])}
		if !slices.Equal(got, []int{10, 1, 0, int(BT2020), 16, 9, 64, 64 * 48}) || !f.FullRange {
			t.Errorf("got %v, and full range is %v", got, f.FullRange)
		}
		return nil
	}))

	// MP4 takes (x, y) to (ax + cy, bx + dy), with y downwards.
	for _, c := range []struct {
		a, b, c, d int32
		rotation   int
		mirrored   bool
	}{
		{1, 0, 0, 1, 0, false}, {0, 1, -1, 0, 90, false}, {-1, 0, 0, -1, 180, false}, {0, -1, 1, 0, 270, false},
		{-1, 0, 0, 1, 0, true}, {1, 0, 0, -1, 180, true}, {0, 1, 1, 0, 270, true},
	} {
		table := must(Index(t.Context(), Input{Data: changed("hevc.mp4", func(data []byte) {
			must(binary.Encode(after(data, "tkhd", 40), binary.BigEndian, []int32{c.a << 16, c.b << 16, 0, c.c << 16, c.d << 16}))
		})}))
		if table.Rotation != c.rotation || table.Mirrored != c.mirrored || table.Width != 64 || table.Rate() != 25 {
			t.Errorf("%v gives %d x %d, turned by %d, mirrored %v", c, table.Width, table.Height, table.Rotation, table.Mirrored)
		}
	}
}
