package source_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// indexes describes the files in a folder, by name.
func indexes(t *testing.T, dir string) map[string]os.FileInfo {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	found := map[string]os.FileInfo{}
	for _, entry := range entries {
		found[entry.Name()], err = entry.Info()
		must(t, err)
	}
	return found
}

func expectUntouched(t *testing.T, dir string, before map[string]os.FileInfo) {
	t.Helper()
	for name, info := range indexes(t, dir) {
		if before[name] == nil || !os.SameFile(info, before[name]) {
			t.Errorf("%s was built again", name)
		}
	}
}

func TestIndexIsKeptUntilTheDataChanges(t *testing.T) {
	t.Setenv("CEDAR_CACHE_DIR", t.TempDir())
	kept := filepath.Join(os.Getenv("CEDAR_CACHE_DIR"), "indexes")
	dir := t.TempDir()
	p := params{"path": write(t, dir, "f", "ab\nc\n")}
	first := open(t, "lines", p)
	before := indexes(t, kept)
	if open(t, "lines", p).Info().Fingerprint != first.Info().Fingerprint || len(before) != 1 || len(indexes(t, dir)) != 1 {
		t.Errorf("the fingerprint changed, or the indexes are not just %v", before)
	}
	expectUntouched(t, kept, before)

	for name := range before {
		must(t, os.Truncate(filepath.Join(kept, name), 30))
	}
	expect(t, read(t, open(t, "lines", p)), `f:0 text="ab"`, `f:1 text="c"`)

	write(t, dir, "f", "a\nbc\n")
	changed := open(t, "lines", p)
	expect(t, read(t, changed), `f:0 text="a"`, `f:1 text="bc"`)
	oldVersion, _ := first.(op.Versioned).Version(t.Context(), 0)
	newVersion, _ := changed.(op.Versioned).Version(t.Context(), 0)
	if changed.Info().Fingerprint == first.Info().Fingerprint || oldVersion == newVersion {
		t.Error("the change goes unnoticed")
	}
	if err := read(t, first)[0].Err; !op.IsFatal(err) || !strings.Contains(err.Error(), "changed during the run") {
		t.Errorf("reading a file that has changed gives %v", err)
	}
}

func TestPortableIndexServesACopy(t *testing.T) {
	dir := t.TempDir()
	text := manyLines(3000)
	original := open(t, "lines", file(t, text, params{"index_dir": dir}))
	before := indexes(t, dir)
	moved := open(t, "lines", file(t, text, params{"index_dir": dir}))
	expectUntouched(t, dir, before)
	checkLines(t, moved, []int{2999, 0, 17})
	if moved.Info().Fingerprint != original.Info().Fingerprint {
		t.Error("the fingerprint depends on the location")
	}
	expect(t, read(t, open(t, "lines", file(t, "other data", params{"index_dir": dir}))), `f:0 text="other data"`)
}

func TestUnwritableFoldersCostOnlyTime(t *testing.T) {
	blocked := write(t, t.TempDir(), "a file", "")
	t.Setenv("CEDAR_CACHE_DIR", blocked)
	var log bytes.Buffer
	d, err := openIn(t, op.Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, "lines", file(t, zstded(t, "a\nb"), params{"index_dir": blocked}))
	must(t, err)
	expect(t, read(t, d), `f:0 text="a"`, `f:1 text="b"`)
	if !strings.Contains(log.String(), "cannot save an index") {
		t.Errorf("the log is %q", log.String())
	}
}

// The files in testdata/v1 were written by version 1 of the index format, and must never change.
func TestVersion1IndexesStillServe(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	kept := filepath.Join(dir, "indexes")
	before := indexes(t, kept)
	for _, c := range []struct{ source, name, want, fingerprint string }{
		{"lines", "a.txt", `text="two"`, "eaf0508ed9d1bf3bec68febfaecc6b96"},
		{"jsonl", "a.jsonl.gz", `ids=i64[2][1 2] m={t:"two"}`, "c14f96eda5eeb925de2fe2c7b7597aa8"},
		{"jsonl", "flat.jsonl", `ids=i64[2][1 2] n=f64[2.5] t="two"`, "e8a869ad573d5acf34f7ecabea92294f"},
		{"csv", "a.csv.zst", `n=2 t="two"`, "2aee4b0afb95b64a21b85a392b859d1d"},
	} {
		d := open(t, c.source, params{"path": filepath.Join(dir, c.name), "index_dir": kept})
		expect(t, read(t, d)[1:], c.name+":1 "+c.want)
		rebuilt := open(t, c.source, params{"path": filepath.Join(dir, c.name)})
		if got := rebuilt.Info().Fingerprint; got != c.fingerprint || got != d.Info().Fingerprint {
			t.Errorf("%s has the fingerprint %s, which refuses old checkpoints", c.name, got)
		}
	}
	// That release misread some CSV files, so none of its indexes of them may serve. Those of nested JSON do
	// not say how it nests.
	rebuilt, err := filepath.Glob(filepath.Join(kept, "a.csv.*"))
	must(t, err)
	if len(rebuilt) != 2 {
		t.Errorf("the indexes of the CSV file are %q", rebuilt)
	}
	nested, err := filepath.Glob(filepath.Join(kept, "a.jsonl.*"))
	must(t, err)
	for _, path := range append(rebuilt, nested...) {
		must(t, os.Remove(path))
	}
	expectUntouched(t, kept, before)
}
