package source_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// folder makes files that each hold the text "x".
func folder(t *testing.T, names ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "photos [2024]")
	for _, name := range names {
		write(t, dir, name, "x")
	}
	return dir
}

func TestImageFolderIgnoresClutter(t *testing.T) {
	dir := folder(t, "cat/a.jpg", "dog/B.JPEG", "README.md", ".DS_Store", "cat/._a.jpg", "cat/Thumbs.db", "cat/README",
		"__MACOSX/cat/a.jpg", ".ipynb_checkpoints/a.jpg", "dog/.ipynb_checkpoints/B.jpg")
	d := open(t, "image_folder", params{"path": dir})
	expect(t, read(t, d), `cat/a.jpg image=b"x" label=0`, `dog/B.JPEG image=b"x" label=1`)
	if got := d.Info().Classes; !slices.Equal(got, []string{"cat", "dog"}) {
		t.Errorf("the classes are %q", got)
	}
}

func TestImageFolderOrder(t *testing.T) {
	dir := folder(t, "a/z.jpg", "a/n/1.jpg", "a/n/deep/2.jpg", "a/n 2/3.jpg", "a b/é [1].png", "a b/z.png", "Z/1.jpg")
	must(t, os.Symlink(filepath.Join(folder(t, "far/1.jpg"), "far"), filepath.Join(dir, "linked")))
	must(t, os.Symlink("..", filepath.Join(dir, "a", "n", "loop")))
	expect(t, read(t, open(t, "image_folder", params{"path": dir}), "label"),
		"Z/1.jpg label=0", "a/z.jpg label=1", "a/n/1.jpg label=1", "a/n 2/3.jpg label=1", "a/n/deep/2.jpg label=1",
		"a b/z.png label=2", "a b/é [1].png label=2", "linked/1.jpg label=3")
	expect(t, read(t, open(t, "image_folder", params{"path": dir + "/{a b,Z}/[1z].*"}), "label"), "a b/z.png label=1", "Z/1.jpg label=0")
}

func TestImageFolderExplainsWhatIsMissing(t *testing.T) {
	refused(t, "image_folder", params{"path": folder(t, "a.jpg")}, "no class folders")
	refused(t, "image_folder", params{"path": folder(t, "a/a.txt")}, "found no images")
	refused(t, "image_folder", params{"path": folder(t)}, "does not exist")
	dir := folder(t, "a/notes.txt", "b/1.jpg")
	refused(t, "image_folder", params{"path": dir}, "allow_empty")
	expect(t, read(t, open(t, "image_folder", params{"path": dir, "allow_empty": true}), "label"), "b/1.jpg label=1")
}

func TestFilesFailOneByOne(t *testing.T) {
	dir := folder(t, "a.bin", "gone.bin", "huge.bin", "other.txt")
	write(t, dir, "empty.BIN", "")
	must(t, os.Symlink("nowhere", filepath.Join(dir, "link.bin")))
	must(t, os.Truncate(filepath.Join(dir, "huge.bin"), 2<<30))
	d := open(t, "files", params{"path": dir, "extensions": ".bin"})
	must(t, os.Remove(filepath.Join(dir, "gone.bin")))
	items := read(t, d)
	expect(t, items, `a.bin data=b"x"`, `empty.BIN data=b""`, "gone.bin ! no such file", "huge.bin ! 1 GiB", "link.bin ! link to nothing")
	for _, it := range items {
		if op.IsTransient(it.Err) != (it.Key == "gone.bin") {
			t.Errorf("%s is wrongly marked: %v", it.Key, it.Err)
		}
	}
	expect(t, read(t, d, "nothing"), "a.bin", "empty.BIN", "gone.bin", "huge.bin", "link.bin")
}

func TestFingerprintAndVersion(t *testing.T) {
	identify := func(dir string) (fingerprint, version string) {
		d := open(t, "image_folder", params{"path": dir, "allow_empty": true})
		version, err := d.(op.Versioned).Version(t.Context(), 0)
		must(t, err)
		return d.Info().Fingerprint, version
	}
	for name, change := range map[string]func(dir string){
		"the same size": func(dir string) { write(t, dir, "b/1.jpg", "y") },
		"another file":  func(dir string) { write(t, dir, "b/0.jpg", "x") },
		"a new class":   func(dir string) { must(t, os.Mkdir(filepath.Join(dir, "a"), 0o750)) },
	} {
		dir := folder(t, "b/1.jpg", "c/2.jpg")
		must(t, os.Chtimes(filepath.Join(dir, "b/1.jpg"), time.Time{}, time.Unix(1, 0)))
		fingerprint, version := identify(dir)
		if moved, _ := identify(folder(t, "b/1.jpg", "c/2.jpg")); moved != fingerprint {
			t.Error("the fingerprint depends on the location or on file times")
		}
		change(dir)
		if f, v := identify(dir); f == fingerprint || v == version {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}
