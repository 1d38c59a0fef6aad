//go:build cgo && linux

package ffmpeg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compile(t *testing.T, arguments ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "out")
	if complaints, err := exec.Command("cc", append(arguments, "-o", program)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, complaints)
	}
	return program
}

// The headers are the system's, or those of the prefix in CEDAR_FFMPEG.
func TestLayoutsAreThoseOfTheHeaders(t *testing.T) {
	row := must(exec.Command(compile(t, "-I", os.Getenv(variable)+"/include", "-I/usr/include/ffmpeg", "testdata/layout.c")).Output())
	known := string(must(os.ReadFile("layouts.h")))
	if !strings.Contains(known, "\n"+string(row)) {
		t.Errorf("layouts.h lacks %s", row)
	}
	for major := oldestMajor - 1; major <= newestMajor+1; major++ {
		if strings.Contains(known, fmt.Sprintf("\n{%d,", major)) != (major >= oldestMajor && major <= newestMajor) {
			t.Errorf("layouts.h and the search disagree on version %d", major)
		}
	}
}

func folderWith(folder string, names ...string) string {
	must(0, os.MkdirAll(folder, 0o777))
	for _, name := range names {
		must(0, os.WriteFile(filepath.Join(folder, name), nil, 0o666))
	}
	return folder
}

func TestTheSearchPrefersPyAVAndExplainsFailures(t *testing.T) {
	prefix := t.TempDir()
	bundled := folderWith(prefix+"/lib/python3.12/site-packages/av.libs", "libavformat-0a1b.so.62.12.103", "libavcodec-2c3d.so.62.28.103")
	conda := folderWith(t.TempDir()+"/lib", "libavformat.so", "libavformat.so.61", "libavcodec.so.61", "libavcodec.so.61.19.101",
		"libavformat.so.99", "libavcodec.so.99")
	t.Setenv("CEDAR_PYAV", "")
	t.Setenv("CEDAR_PYTHON", prefix+"/bin/python")
	t.Setenv("CONDA_PREFIX", filepath.Dir(conda))
	for chosen, want := range map[string]string{
		"":                  bundled + "/libavformat-0a1b.so.62.12.103 libavcodec 62.28.103",
		filepath.Dir(conda): conda + "/libavformat.so.61 libavcodec 61.19.101",
		"none":              "pip install av",
		t.TempDir():         "which has no libavformat",
		folderWith(t.TempDir(), "libavformat.so.58", "libavcodec.so.58"): "works with FFmpeg 5 to 9",
	} {
		t.Setenv(variable, chosen)
		l, err := search()
		if got := fmt.Sprintln(l.Path, l.Version, err); !strings.Contains(got, want) {
			t.Errorf("with %q: %s", chosen, got)
		}
	}
}

// standIn is a library that runs a statement when it is loaded.
func standIn(t *testing.T, statement string) Library {
	source := filepath.Join(t.TempDir(), "library.c")
	must(0, os.WriteFile(source, []byte("#include <stdlib.h>\n#include <unistd.h>\n"+
		"__attribute__((constructor)) static void load(void) { "+statement+"; }"), 0o666))
	return Library{Path: compile(t, "-shared", "-fPIC", source)}
}

func TestAHelperThatFailsSaysHow(t *testing.T) {
	defer func(before int) { packetSeconds = before }(packetSeconds)
	packetSeconds = 0
	for statement, want := range map[string]string{
		"":                           "it has no function avutil_version",
		"abort()":                    "the decoder crashed (aborted)",
		`write(3, "nonsense", 8)`:    "its answer is malformed",
		"for (volatile int i;; i=0)": "the decoder hung",
	} {
		if _, err := Start(t.Context(), standIn(t, statement)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", statement, err)
		}
	}
}

func TestABlockedHelperEndsWithItsCallOrItsEngine(t *testing.T) {
	blocked := standIn(t, "for (;;) pause()")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := Start(ctx, blocked); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}

	// The death of an engine closes its socket.
	ends := must(NewEnds())
	helper := exec.CommandContext(t.Context(), must(os.Executable()))
	helper.Env, helper.ExtraFiles = blocked.Environment(), ends.Inherited()
	must(0, helper.Start())
	ends.Close()
	if err := helper.Wait(); err != nil {
		t.Error(err)
	}
}
