package storage

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tree makes files, each holding its own name. "a -> b" is a symbolic link.
func tree(t *testing.T, names ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "here [1] {a,b}")
	for _, entry := range names {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o750)
		if isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(name), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func keysOf(t *testing.T, dir string, paths ...string) string {
	t.Helper()
	l, err := Expand(t.Context(), paths, Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	keys := make([]string, l.Len())
	for i := range keys {
		keys[i] = l.Key(i)
		if _, err := os.Lstat(l.Location(i)); err != nil {
			t.Error(err)
		}
	}
	return strings.Join(keys, "|")
}

func TestExpand(t *testing.T) {
	dir := tree(t, "d/z.txt", "d/a/2.txt", "d/a/1.bin", "d/a/x/3.txt", "d/a b/4.txt", "d/.git/5.txt", "d/a/._1.bin",
		"s-08.tar", "s-09.tar", "s-10.tar", "odd[1]/f.txt", "odd1/g.txt", "lit{1,2}.txt")
	for paths, want := range map[string]string{
		"d":                   "z.txt|a/1.bin|a/2.txt|a/x/3.txt|a b/4.txt",
		"d/":                  "z.txt|a/1.bin|a/2.txt|a/x/3.txt|a b/4.txt",
		"d/a/2.txt":           "2.txt",
		"d/*/*.txt":           "a/2.txt|a b/4.txt",
		"d/**/*.txt":          "z.txt|a/2.txt|a/x/3.txt|a b/4.txt",
		"d/?":                 "a/1.bin|a/2.txt|a/x/3.txt",
		"s-0[!8].tar":         "s-09.tar",
		"s-{08..10}.tar":      "s-08.tar|s-09.tar|s-10.tar",
		"s-{10,0{9..8}}.tar":  "s-10.tar|s-09.tar|s-08.tar",
		"d/{a/x,a b}":         "a/x/3.txt|a b/4.txt",
		"odd[1]":              "f.txt",
		"odd[1]/*.txt":        "f.txt",
		"odd[0-9]/*.txt":      "odd1/g.txt",
		"lit{1,2}.txt":        "lit{1,2}.txt",
		"s-10.tar;s-*;d/a/x/": "s-10.tar|s-08.tar|s-09.tar|d/a/x/3.txt",
	} {
		if got := keysOf(t, dir, strings.Split(paths, ";")...); got != want {
			t.Errorf("%s gives %s, want %s", paths, got, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	dir := tree(t, "s-1.tar")
	for paths, want := range map[string]string{
		"nowhere":            "nowhere: file does not exist",
		"s-{1..2}.tar":       "s-2.tar: file does not exist",
		"*.zip":              "*.zip matches nothing",
		"{0..99999999999}":   "more than 1000000 paths",
		"s3://bucket/key":    "a URL cannot be used here",
		"s-1.tar;s3://b/key": "different stores",
		"":                   "empty",
	} {
		_, err := Expand(t.Context(), strings.Split(paths, ";"), Options{Dir: dir})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", paths, err, want)
		}
	}
}

func TestLinksAreFollowedOnce(t *testing.T) {
	dir := tree(t, "outside/o", "sibling/s", "root/a/real/f", "root/a/alias -> real", "root/a/self -> .", "root/a/up -> ..",
		"root/a/far -> ../..", "root/b -> ../outside", "root/c -> a/real", "root/loop -> .", "root/a/g -> real/f")
	if got, want := keysOf(t, dir, "root"), "a/g|a/real/f|b/o|c/f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOpen(t *testing.T) {
	dir := tree(t, "abcdef", "broken -> nowhere", "gone")
	l, err := Expand(t.Context(), []string{dir}, Options{})
	if err = errors.Join(err, os.Remove(filepath.Join(dir, "gone"))); err != nil {
		t.Fatal(err)
	}
	f, err := l.Open(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	part := make([]byte, 3)
	if err := f.ReadAt(t.Context(), part, 2); err != nil || string(part) != "cde" || f.Info().Size != 6 {
		t.Errorf("read %q of %+v: %v", part, f.Info(), err)
	}
	if err := errors.Join(f.ReadAt(t.Context(), part, 4), f.Close()); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("reading past the end: %v", err)
	}
	for i, want := range map[int]error{1: ErrBrokenLink, 2: fs.ErrNotExist} {
		if _, err := l.Open(t.Context(), i); !errors.Is(err, want) {
			t.Errorf("opening %s: %v", l.Key(i), err)
		}
	}
}

func FuzzBraces(f *testing.F) {
	for _, seed := range []string{"a{1..3}", "{a,{b,c}}d", "{{", "{}{,}", "x{007..5}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		if len(pattern) > 24 {
			return
		}
		names, err := expandBraces(pattern)
		if err == nil && (len(names) == 0 || !strings.Contains(pattern, "{") && !slices.Equal(names, []string{pattern})) {
			t.Errorf("%q gives %q", pattern, names)
		}
	})
}
