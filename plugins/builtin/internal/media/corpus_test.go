//go:build cgo && linux

package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	x264  = "-c:v libx264 -preset veryfast -g 12 -x264-params b-adapt=0:scenecut=0:ref=3"
	x265  = "-c:v libx265 -preset ultrafast -x265-params log-level=none:pools=none:frame-threads=1:keyint=12:min-keyint=12"
	vp9   = "-c:v libvpx-vp9 -cpu-used 5 -g 20 -b:v 50k"
	av1   = "-c:v libaom-av1 -cpu-used 8"
	jumpy = "-vf setpts=(N+7*floor(N/5))/25/TB -fps_mode vfr "
)

// encoded are the files that ffmpeg makes of one moving picture and one tone, with their options.
var encoded = [][2]string{
	{"h264.mp4", x264 + " -map 1 -movflags faststart"},
	{"h264-open.mp4", x264 + ":open-gop=1:keyint=10"},
	{"h264-plain.mp4", x264 + ":bframes=0"},
	{"h264-vfr.mp4", jumpy + x264},
	{"h264-refresh.mp4", x264 + ":intra-refresh=1:bframes=0:ref=1"},
	{"h264-interlaced.mov", x264 + ":interlaced=1"},
	{"h264-444.mp4", "-s 61x47 -pix_fmt yuv444p " + x264},
	{"h264-10.mkv", "-pix_fmt yuv420p10le " + x264},
	{"h264-rgb.mp4", "-c:v libx264rgb -preset veryfast -g 12"},
	{"h264-large.mp4", "-s 480x272 -frames 20 " + x264},
	{"h264-small.mp4", "-s 32x32 " + x264},
	{"h264-coarse.mp4", x264 + ":cabac=0:crf=35"},
	{"raw.h264", x264},
	{"raw-plain.h264", x264 + ":bframes=0"},
	{"hevc.mp4", x265 + ":open-gop=0"},
	{"hevc-open.mp4", x265 + ":open-gop=1:keyint=10:min-keyint=10"},
	{"hevc-layers.mkv", x265 + ":temporal-layers=1"},
	{"hevc-radl.mp4", x265 + ":open-gop=0:radl=2:scenecut=0"},
	{"hevc-gray.mp4", "-pix_fmt gray10le " + x265},
	{"vp8.webm", "-c:v libvpx -g 12 -b:v 50k"},
	{"vp9.webm", vp9},
	{"vp9-vfr.mp4", jumpy + vp9},
	{"av1.mkv", av1 + " -g 24"},
	{"av1-pairs.mp4", av1 + " -g 2 -usage realtime"},
	{"mpeg4.avi", "-c:v mpeg4 -g 12 -map 1"},
	{"mpeg4-b.mp4", "-c:v mpeg4 -g 12 -bf 2"},
	{"mpeg4-b.avi", "-c:v mpeg4 -g 12 -bf 2"},
	{"mpeg4-vfr.avi", jumpy + "-c:v mpeg4 -g 12"},
	{"xvid-packed.avi", "-c:v libxvid -g 12 -bf 2"},
	{"mjpeg.avi", "-c:v mjpeg -pix_fmt yuvj422p"},
	{"mjpeg.mov", "-c:v mjpeg"},
	{"refused-mpeg2.mkv", "-c:v mpeg2video"},
	{"refused.ts", x264},
}

// copied are files with the packets of another: each has its name, its input and its options.
var copied = [][3]string{
	{"h264.mkv", "-i h264.mp4", ""},
	{"h264.avi", "-i h264.mp4", "-bsf:v h264_mp4toannexb"},
	{"h264-plain.avi", "-i h264-plain.mp4", ""},
	{"h264-open.mkv", "-i h264-open.mp4", ""},
	{"h264-refresh.mkv", "-i h264-refresh.mp4", ""},
	{"h264-fragments.mp4", "-i h264.mp4", "-movflags frag_keyframe+empty_moov"},
	{"h264-dash.mp4", "-i h264.mp4", "-movflags dash+global_sidx+frag_keyframe"},
	{"h264-negative.mp4", "-i h264.mp4", "-movflags negative_cts_offsets"},
	{"h264-late.mp4", "-i h264.mp4", "-output_ts_offset 7.3"},
	{"h264-late.mkv", "-i h264-vfr.mp4", "-output_ts_offset 7.3"},
	{"h264-edit.mp4", "-ss 0.7 -i h264.mp4", ""},
	{"h264-open-edit.mp4", "-ss 0.9 -i h264-open.mp4", ""},
	{"h264-open-cut.mkv", "-ss 0.9 -i h264-open.mp4", ""},
	{"h264-headless.mkv", "-i h264.mp4", "-bsf:v noise=drop=lt(n\\,5) -copyinkf"},
	{"h264-untimed.mp4", "-i raw.h264", ""},
	{"raw-late-reordering.mp4", "-i concat:raw-plain.h264|raw-plain.h264|raw.h264", ""},
	{"h264-joined.mp4", "-f concat -i joined.txt", ""},
	{"raw-joined.mp4", "-f concat -auto_convert 0 -i halves.txt", ""},
	{"hevc-open-edit.mp4", "-ss 0.9 -i hevc-open.mp4", ""},
	{"hevc-open-cut.mkv", "-ss 0.9 -i hevc-open.mp4", ""},
	{"hevc.mov", "-i hevc.mp4", "-tag:v hvc1"},
	{"vp9-edit.mp4", "-ss 0.7 -i vp9.webm", ""},
	{"av1.mp4", "-i av1.mkv", ""},
	{"av1.webm", "-i av1.mkv", "-live 1"},
	{"xvid-packed.mkv", "-fflags genpts -i xvid-packed.avi", ""},
	{"mpeg4-b.mkv", "-i mpeg4-b.mp4", ""},
	{"mjpeg.mkv", "-i mjpeg.avi", ""},
}

// patched are files with changed headers.
var patched = []struct {
	name, from string
	patch      func(data []byte)
}{
	// With no table of keyframes, every frame claims to be one.
	{"h264-all-keys.mp4", "h264.mp4", func(data []byte) { copy(after(data, "stss", -4), "free") }},
	{"hevc-all-keys.mp4", "hevc.mp4", func(data []byte) { copy(after(data, "stss", -4), "free") }},
	{"av1-all-keys.mp4", "av1.mp4", func(data []byte) { copy(after(data, "stss", -4), "free") }},
	{"vp9-all-keys.mp4", "vp9-vfr.mp4", func(data []byte) { copy(after(data, "stss", -4), "free") }},
	{"mpeg4-all-keys.mp4", "mpeg4-b.mp4", func(data []byte) { copy(after(data, "stss", -4), "free") }},
	{"h264-short-edit.mp4", "h264-edit.mp4", func(data []byte) { binary.BigEndian.PutUint32(after(data, "elst", 8), 730) }},
	{"h264-two-edits.mp4", "h264-late.mp4", func(data []byte) {
		for i, n := range []uint32{500, 4 * 512, 1 << 16, 600, 31 * 512, 1 << 16} {
			binary.BigEndian.PutUint32(after(data, "elst", 8+4*i), n)
		}
	}},
	{"mpeg4-too-many.avi", "mpeg4.avi", func(data []byte) { setFrameCount(data, 200) }},
	{"mpeg4-too-few.avi", "mpeg4.avi", func(data []byte) { setFrameCount(data, 20) }},
}

func after(data []byte, name string, skip int) []byte {
	return data[bytes.Index(data, []byte(name))+len(name)+skip:]
}

func setFrameCount(avi []byte, n uint32) {
	binary.LittleEndian.PutUint32(after(avi, "avih", 20), n)
	binary.LittleEndian.PutUint32(after(avi, "strh", 36), n)
}

// sample is a file and what PyAV makes of it.
type sample struct {
	name, path string
	data       []byte
	frames     []oracleFrame
}

type oracleFrame struct {
	Time *float64
	Sum  uint32
}

var scratch string

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "media"))
	check(os.Setenv("CEDAR_CACHE_DIR", filepath.Join(scratch, "cache")))
	status := m.Run()
	check(os.RemoveAll(scratch))
	os.Exit(status)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func output(cmd *exec.Cmd) []byte {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd.Path, err, &complaints))
	}
	return out
}

func runFFmpeg(arguments string) {
	cmd := exec.Command("ffmpeg", strings.Fields("-v error -y "+arguments)...)
	cmd.Dir = scratch
	output(cmd)
}

func inScratch(name string) string { return filepath.Join(scratch, name) }

// corpus starts ffmpeg only a few times, since that takes longer than the work.
var corpus = sync.OnceValue(func() []sample {
	// VP8 hides reference frames only in a second pass.
	const picture, vp8 = "-f lavfi -i testsrc2=s=64x48:r=25:d=2.4", " -map 0 -c:v libvpx -g 30 -b:v 30k -auto-alt-ref 1 -lag-in-frames 16 "
	runFFmpeg(picture + vp8 + "-pass 1 -f null -")
	names := []string{"vp8-hidden.webm"}
	arguments := picture + " -f lavfi -i sine=d=2.4:r=8000" + vp8 + "-pass 2 " + names[0]
	for _, e := range encoded {
		arguments += fmt.Sprintf(" -map 0 -threads 1 %s %s", e[1], e[0])
		names = append(names, e[0])
	}
	runFFmpeg(arguments + " -map 1 refused-sound.mp4")

	check(os.WriteFile(inScratch("joined.txt"), []byte("file h264-open.mp4\nfile h264-coarse.mp4\nfile h264-small.mp4\n"), 0o666))
	check(os.WriteFile(inScratch("halves.txt"), []byte("file h264-small.mp4\nfile h264-coarse.mp4\n"), 0o666))
	var inputs, outputs string
	for i, c := range copied {
		inputs += " " + c[1]
		outputs += fmt.Sprintf(" -map %d -c copy %s %s", i, c[2], c[0])
		names = append(names, c[0])
	}
	runFFmpeg(inputs + outputs)

	for _, p := range patched {
		data := must(os.ReadFile(inScratch(p.from)))
		p.patch(data)
		check(os.WriteFile(inScratch(p.name), data, 0o666))
		names = append(names, p.name)
	}
	for _, name := range slices.Sorted(maps.Keys(crafted)) {
		check(os.WriteFile(inScratch(name), crafted[name](), 0o666))
		names = append(names, name)
	}
	var paths []string
	for _, name := range names {
		if !strings.HasPrefix(name, "refused") && !strings.HasPrefix(name, "raw") {
			paths = append(paths, inScratch(name))
		}
	}
	return withOracle(paths)
})

func withOracle(paths []string) (samples []sample) {
	python := cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3")
	var frames map[string][]oracleFrame
	check(json.Unmarshal(output(exec.Command(python, append([]string{"testdata/oracle.py"}, paths...)...)), &frames))
	for _, path := range paths {
		samples = append(samples, sample{filepath.Base(path), path, must(os.ReadFile(path)), frames[path]})
	}
	return samples
}

func named(name string) sample {
	for _, s := range corpus() {
		if s.name == name {
			return s
		}
	}
	panic("no file " + name)
}

func checksum(f *Frame) (sum uint32) {
	for _, plane := range f.Planes {
		sum = crc32.Update(sum, crc32.IEEETable, plane)
	}
	return sum
}

// checksums decodes frames, or all if there are none.
func checksums(ctx context.Context, in Input, frames ...int) (map[int]uint32, error) {
	table, err := Index(ctx, in)
	if err != nil {
		return nil, err
	}
	if frames == nil {
		for n := range table.Len() {
			frames = append(frames, n)
		}
	}
	sums, last := map[int]uint32{}, -1
	return sums, Decode(ctx, in, table, frames, func(n int, f *Frame) error {
		if n <= last {
			return fmt.Errorf("frame %d came after %d", n, last)
		}
		sums[n], last = checksum(f), n
		return nil
	})
}

// expect checks that the frames are PyAV's.
func (s sample) expect(t *testing.T, in Input, frames ...int) bool {
	t.Helper()
	sums, err := checksums(t.Context(), in, frames...)
	if err != nil {
		t.Errorf("%s, frames %v: %v", s.name, frames, err)
		return false
	}
	for _, n := range frames {
		if sums[n] != s.frames[n].Sum {
			t.Errorf("%s: of frames %v, %d is not PyAV's", s.name, frames, n)
			return false
		}
	}
	return true
}
