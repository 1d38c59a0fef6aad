package roots_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

func restrict(t *testing.T, r roots.Restriction) {
	roots.Restrict(r)
	t.Cleanup(roots.Lift)
}

func tree(t *testing.T, files ...string) string {
	content := fstest.MapFS{}
	for _, name := range files {
		content[name] = &fstest.MapFile{}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, content); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The kernel is the oracle: whatever the links, a file that opens is one inside, and a way that never
// leaves is never refused.
func TestNoWalkOfLinksLeavesTheRoots(t *testing.T) {
	base := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		dir, _ := os.MkdirTemp(base, "")
		for _, name := range []string{"in/f", "in/d/f", "inn/f", "f"} {
			_ = os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700)
			_ = os.WriteFile(dir+"/"+name, []byte(name), 0o600)
		}
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d", "f", "in", "inn", "..", "."}), 1, 4)
		leaves := false
		path := func() string {
			text := strings.Join(parts.Draw(r, "parts"), "/")
			leaves = leaves || strings.Contains(text, "..")
			return text
		}
		for _, link := range []string{"in/a", "in/b", "in/d/c", "inn/a"} {
			start := rapid.SampledFrom([]string{"", "", dir + "/in/", dir + "/"}).Draw(r, "start")
			leaves = leaves || start == dir+"/"
			_ = os.Symlink(start+path(), dir+"/"+link)
		}
		restrict(t, roots.Restriction{Roots: []string{dir + "/in"}})
		for range 30 {
			name := dir + "/in/" + path()
			content, _ := os.ReadFile(name)
			err := roots.Admit(name)
			if file, openErr := storage.Local().Open(t.Context(), name); (openErr == nil) != (err == nil && len(content) > 0) {
				r.Fatalf("%s: admit gives %v, and Open %v", name, err, openErr)
			} else if openErr == nil {
				file.Close()
			}
			if err == nil && len(content) > 0 && !strings.HasPrefix(string(content), "in/") {
				r.Fatalf("%s is admitted, and leads to %s", name, content)
			} else if err != nil && !leaves {
				r.Fatalf("%s is refused", name)
			}
		}
	})
}

func TestLinksPastTheLongestPathAreRefused(t *testing.T) {
	dir := tree(t, "in/f", "secret")
	// Each link makes a long name short, so the real path outgrows what a system call takes.
	at, long := dir+"/in", strings.Repeat("x", 250)
	for range 18 {
		if err := errors.Join(os.Mkdir(at+"/"+long, 0o700), os.Symlink(long, at+"/s")); err != nil {
			t.Fatal(err)
		}
		at += "/s"
	}
	if err := os.Symlink(dir+"/secret", at+"/out"); err != nil {
		t.Fatal(err)
	}
	restrict(t, roots.Restriction{Roots: []string{dir + "/in"}})
	if _, err := storage.Local().Open(t.Context(), at+"/out"); !errors.Is(err, roots.ErrNotGranted) {
		t.Errorf("the error is %v", err)
	}
}

func TestRelativePathsStartAtTheDocumentOrElseAtTheFirstRoot(t *testing.T) {
	dir := tree(t, "first/f", "second/sub/f")
	restrict(t, roots.Restriction{Roots: []string{dir + "/first", dir + "/second"}})
	for _, c := range []struct{ from, path, want string }{
		{dir + "/second", "sub/f", "second/sub/f"},
		{dir, "second/sub", "second/sub"},
		{dir + "/documents", "../second/sub", "second/sub"},
		{"/on/another/machine", "train/*.jpg", "first/train/*.jpg"},
		{"/on/another/machine", "", "first"},
		{"/on/another/machine", "../first/f", ""},
		{dir + "/second", "../third", ""},
	} {
		got, err := storage.Resolve(c.from, c.path)
		if strings.TrimPrefix(got, dir+"/") != c.want || errors.Is(err, roots.ErrNotGranted) != (c.want == "") {
			t.Errorf("%s from %s gives %q, %v", c.path, c.from, got, err)
		}
	}
}
