//go:build cgo && linux

package media

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
)

func changed(name string, change func(data []byte)) []byte {
	data := bytes.Clone(named(name).data)
	change(data)
	return data
}

func failsOnlyItsSample(err error) bool {
	return err != nil && !op.IsFatal(err) && !op.IsTransient(err)
}

func TestBadFilesFailWithTheirCause(t *testing.T) {
	good := named("h264.mp4")
	file := func(name string) []byte { return must(os.ReadFile(inScratch(name))) }
	for want, data := range map[string][]byte{
		"the file is empty":     nil,
		"too few for a video":   good.data[:5],
		"is cut short":          good.data[:len(good.data)-1],
		"has no video stream":   file("refused-sound.mp4"),
		`codec is "mpeg2video"`: file("refused-mpeg2.mkv"),
		"is not MP4":            file("refused.ts"),
		`starts with "#EXTM3U`:  []byte("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\n" + inScratch("refused.ts") + "\n#EXT-X-ENDLIST\n"),
		`starts with "ffconcat`: []byte("ffconcat version 1.0\nfile " + good.path + "\n"),
		"moov atom not found":   changed("hevc.mp4", func(data []byte) { copy(after(data, "moov", -4), "junk") }),
		"frames of 30000 x 30000 pixels": changed("av1.mp4", func(data []byte) {
			binary.BigEndian.PutUint32(after(after(data, "stsd", 0), "av01", 24), 30000<<16|30000)
		}),
	} {
		if _, err := checksums(t.Context(), Input{Data: data}); !failsOnlyItsSample(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := checksums(t.Context(), Input{Data: good.data}, 3, 60); err == nil || !strings.Contains(err.Error(), "no frame 60") {
		t.Errorf("got %v", err)
	}
}

func TestAFileWithTooManyFramesIsRefused(t *testing.T) {
	// Every sample has one byte, and all lie in one chunk.
	data := changed("mjpeg.mov", func(data []byte) {
		copy(after(data, "edts", -4), "free")
		binary.BigEndian.PutUint32(after(data, "stts", 8), MaxFrames+1)
		binary.BigEndian.PutUint32(after(data, "stsc", 12), MaxFrames+1)
		binary.BigEndian.PutUint64(after(data, "stsz", 4), 1<<32|(MaxFrames+1))
	})
	if _, err := Index(t.Context(), Input{Data: data}); !failsOnlyItsSample(err) || !strings.Contains(err.Error(), "which is the limit") {
		t.Errorf("got %v", err)
	}
}

// The frames that rest on a lost picture must fail. The others must keep their numbers, unless the whole file is refused.
func TestALostPictureIsNeverConcealed(t *testing.T) {
	for _, name := range []string{"h264.mp4", "h264-open.mp4", "hevc.mp4", "vp8.webm", "vp9.webm", "av1.mp4", "mpeg4-b.mp4"} {
		s := named(name)
		table := must(Index(t.Context(), Input{Data: s.data}))
		lost := table.Packets[table.Keys[1]]
		in := Input{Data: changed(name, func(data []byte) {
			copy(data[lost.Offset+4:][:lost.Size-4], bytes.Repeat([]byte{0x80}, int(lost.Size)))
		})}
		n := slices.Index(table.Frames, table.Keys[1]) + 2
		if _, err := checksums(t.Context(), in, n); !failsOnlyItsSample(err) {
			t.Errorf("%s: frame %d gives %v", name, n, err)
		}
		if _, err := Index(t.Context(), in); err == nil {
			s.expect(t, in, 1, 59)
		}
	}
}

// This file's times claim that no frame is reordered, which is true of all that are read to make its table.
func TestTimesThatGoWrongLateNeverGiveAnotherFrame(t *testing.T) {
	s := withOracle([]string{filepath.Join(filepath.Dir(named("h264.mp4").path), "raw-late-reordering.mp4")})[0]
	for n := 100; n < len(s.frames); n++ {
		sums, err := checksums(t.Context(), Input{Data: s.data}, n)
		if err == nil && sums[n] != s.frames[n].Sum || err != nil && (n < 120 || !failsOnlyItsSample(err)) {
			t.Errorf("frame %d is another, or fails with %v", n, err)
		}
	}
}

func TestSeededDamageFailsAtMostItsSample(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for i := range max(*requests/10, 200) {
		s := corpus()[rng.IntN(len(corpus()))]
		data, isCut := bytes.Clone(s.data), i%3 == 0
		if isCut {
			data = data[:rng.IntN(len(data))]
		} else {
			for range 1 + rng.IntN(8) {
				data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
			}
		}
		sums, err := checksums(t.Context(), Input{Data: data})
		if err != nil && !failsOnlyItsSample(err) {
			t.Errorf("%s, case %d: %v", s.name, i, err)
		}
		// Files that state no length can be cut where nothing shows it, as between two fragments.
		statesLength := !slices.Contains([]string{"av1.webm", "h264-fragments.mp4", "h264-dash.mp4"}, s.name)
		if err == nil && isCut && statesLength && len(sums) != len(s.frames) {
			t.Errorf("%s, cut to %d bytes, gives %d frames", s.name, len(data), len(sums))
		}
	}
	s := named("h264.mp4")
	s.expect(t, Input{Data: s.data}, 7, 30)
}

// helpers lists this process's.
func helpers() (pids []int) {
	for _, list := range must(filepath.Glob("/proc/self/task/*/children")) {
		children, _ := os.ReadFile(list) // The thread may have ended.
		for pid := range strings.FieldsSeq(string(children)) {
			if name, _ := os.ReadFile("/proc/" + pid + "/comm"); strings.TrimSpace(string(name)) == ffmpeg.ProgramName {
				pids = append(pids, must(strconv.Atoi(pid)))
			}
		}
	}
	return pids
}

func crashHelpers() {
	for _, pid := range helpers() {
		check(syscall.Kill(pid, syscall.SIGKILL))
	}
}

func TestACrashIsSurvivedOnceAndThenFailsTheSample(t *testing.T) {
	s := named("h264.mp4")
	in := Input{Data: s.data}
	table := must(Index(t.Context(), in))
	for crashes := range 3 {
		var got []int
		err := Decode(t.Context(), in, table, []int{1, 15, 28, 40}, func(n int, f *Frame) error {
			if got = append(got, n); checksum(f) != s.frames[n].Sum {
				t.Errorf("frame %d is wrong", n)
			}
			if len(got) <= crashes {
				crashHelpers()
			}
			return nil
		})
		if crashes < 2 && (err != nil || !slices.Equal(got, []int{1, 15, 28, 40})) {
			t.Errorf("after %d crashes: frames %v, and %v", crashes, got, err)
		} else if crashes == 2 && (!failsOnlyItsSample(err) || !errors.Is(err, ffmpeg.ErrCrashed)) {
			t.Errorf("after two crashes: %v", err)
		}
	}
	s.expect(t, in, 20)
	crashHelpers()
	s.expect(t, in, 21)
}

func TestACallThatIsLeftEarlyHarmsNoOther(t *testing.T) {
	s := named("hevc.mp4")
	in, refusal := Input{Data: s.data}, errors.New("no room")
	table := must(Index(t.Context(), in))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	decode := func(each func() error) (err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic: %w", r.(error))
			}
			s.expect(t, in, 3, 50)
		}()
		return Decode(ctx, in, table, []int{2, 6, 30}, func(int, *Frame) error { return each() })
	}
	if err := decode(func() error { return refusal }); err != refusal {
		t.Errorf("after an error: %v", err)
	}
	if err := decode(func() error { panic(refusal) }); !errors.Is(err, refusal) {
		t.Errorf("after a panic: %v", err)
	}
	if err := decode(func() error { cancel(); return nil }); !errors.Is(err, context.Canceled) || !op.IsTransient(err) {
		t.Errorf("after cancelling: %v", err)
	}
}

func FuzzHeadersAndUnits(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01ftyp\x00\x00\x00\x00\x00\x00\x00\x10"), "\x01\x64\x00\x00\xff\xe1")
	f.Add([]byte("\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\x01\xff\xff\xff\xff\xff\xff\xfe"), "")
	f.Add([]byte("RIFF\x05\x00\x00\x00AVI \x00\x00\x01\x41"), strings.Repeat("\x01", 23))
	f.Fuzz(func(t *testing.T, data []byte, header string) {
		if container, err := (&headers{in: Input{Data: data}}).identify(t.Context()); err == nil && container == "" {
			t.Error("no container and no error")
		}
		for _, codec := range videoCodecs {
			syntaxOf(codec, header).inspect(data)
		}
	})
}
