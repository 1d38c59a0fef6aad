// Package ffmpeg runs FFmpeg's shared libraries in a helper process, so that a crash or a hang there does not reach
// the engine, and the engine builds and runs without them.
//
// The helper is this same program, started again. It is written in C, and takes over before the Go runtime starts.
// It opens no data file, and decides nothing: it lists a stream's packets, and decodes those that it is sent.
package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// variable names a folder with FFmpeg's libraries, or is "none".
const variable = "CEDAR_FFMPEG"

// InstallAdvice says how to get FFmpeg.
const InstallAdvice = "run `pip install av`, or `sudo apt-get install ffmpeg`, or `conda install -c conda-forge ffmpeg`"

// The major versions of libavformat that layouts.h has. They are those of FFmpeg 5 to 9.
const oldestMajor, newestMajor = 59, 63

// Library is an installation of FFmpeg.
type Library struct {
	// Path is libavformat's.
	Path string
	// Version is libavcodec's, as its file name tells it.
	Version string
	major   int
}

// Find looks for FFmpeg, once, by file names alone.
func Find() (Library, error) { return find() }

var find = sync.OnceValues(search)

func search() (Library, error) {
	if !hasHelper {
		return Library{}, errors.New("this needs FFmpeg, which only an engine that is built with cgo, for 64-bit Linux, can load")
	}
	chosen := os.Getenv(variable)
	var found []Library
	for _, folder := range folders(chosen) {
		for _, l := range librariesIn(folder) {
			if l.major >= oldestMajor && l.major <= newestMajor {
				return l, nil
			}
			found = append(found, l)
		}
	}
	switch {
	case len(found) > 0:
		return Library{}, fmt.Errorf("this engine works with FFmpeg 5 to 9 (libavformat %d to %d), and %s is version %d; "+
			"run `pip install av` or `conda install -c conda-forge 'ffmpeg<10'`, or set %s to the folder of other libraries",
			oldestMajor, newestMajor, found[0].Path, found[0].major, variable)
	case chosen != "" && chosen != "none":
		return Library{}, fmt.Errorf("%s is %s, which has no libavformat and libavcodec; name the folder of FFmpeg's shared libraries", variable, chosen)
	}
	return Library{}, errors.New("this needs FFmpeg's libraries, which were not found; " + InstallAdvice)
}

// folders lists the places to look in, best first.
func folders(chosen string) []string {
	if chosen == "none" {
		return nil
	} else if chosen != "" {
		chosen, _ = filepath.Abs(chosen) // An empty result holds nothing.
		return []string{chosen, filepath.Join(chosen, "lib")}
	}
	all := []string{os.Getenv("CEDAR_PYAV")}
	// The wheel has the engine in site-packages/cedar_engine/bin.
	if self, err := os.Executable(); err == nil {
		all = append(all, filepath.Join(self, "../../../av.libs"))
	}
	var prefixes []string
	if python := os.Getenv("CEDAR_PYTHON"); filepath.IsAbs(python) {
		prefixes = append(prefixes, filepath.Join(python, "../.."))
	}
	for _, prefix := range append(prefixes, os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")) {
		if prefix != "" && prefix != "/" && prefix != "/usr" {
			bundled, _ := filepath.Glob(filepath.Join(prefix, "lib/python3*/site-packages/av.libs"))
			all = append(append(all, bundled...), filepath.Join(prefix, "lib"))
		}
	}
	all = append(all, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	all = append(all, "/usr/local/lib", "/usr/lib/"+machine+"-linux-gnu", "/usr/lib64", "/usr/lib")
	return slices.DeleteFunc(all, func(folder string) bool { return !filepath.IsAbs(folder) })
}

// PyAV adds a hash to the names.
var libraryName = regexp.MustCompile(`^libav(format|codec)(?:-[0-9a-f]+)?\.so\.((\d+)[.\d]*)$`)

// librariesIn lists the newest first.
func librariesIn(folder string) []Library {
	dir, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // What cannot be listed is not there.
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "libav") })
	// A name with the whole version then comes last.
	slices.Sort(names)
	byMajor := map[int]Library{}
	for _, name := range names {
		parts := libraryName.FindStringSubmatch(name)
		if parts == nil {
			continue
		}
		major, _ := strconv.Atoi(parts[3])
		l := byMajor[major]
		l.major = major
		if parts[1] == "format" {
			l.Path = filepath.Join(folder, name)
		} else {
			l.Version = "libavcodec " + parts[2]
		}
		byMajor[major] = l
	}
	var libraries []Library
	for _, l := range byMajor {
		if l.Path != "" && l.Version != "" {
			libraries = append(libraries, l)
		}
	}
	slices.SortFunc(libraries, func(a, b Library) int { return cmp.Compare(b.major, a.major) })
	return libraries
}
