package toolchain

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/wasmhost"
)

const inputsSection = "cedar.inputs"

// inputs says what a module was built from. It goes by content, as copies and checkouts change files' times.
type inputs struct {
	// Files are those that the compiler read and a search for sources does not find, from the project's folder.
	Files  []string `json:"files,omitempty"`
	Digest string   `json:"digest"`
}

// writtenByBuilds are inputs that a compiler brings up to date by itself.
var writtenByBuilds = []string{"Cargo.lock", "go.mod", "go.sum", "package-lock.json"}

// recordInputs returns the content of inputsSection for a build that has just ended.
func (b *builder) recordInputs(started time.Time) ([]byte, error) {
	var in inputs
	sources := b.sources()
	for _, path := range b.read {
		if name, err := filepath.Rel(b.dir, path); err == nil && !slices.Contains(sources, name) {
			in.Files = append(in.Files, name)
		}
	}
	slices.Sort(in.Files)
	in.Files = slices.Compact(in.Files)
	all := append(sources, in.Files...)
	in.Digest = b.digest(all)
	for _, name := range all {
		info, err := os.Stat(filepath.Join(b.dir, name))
		if err == nil && info.ModTime().After(started) && info.ModTime().Before(time.Now()) && !slices.Contains(writtenByBuilds, info.Name()) {
			in.Digest = "" // The compiler may have read it before it changed.
		}
	}
	return json.Marshal(in)
}

func (b *builder) isCurrent(module []byte) bool {
	var in inputs
	return json.Unmarshal(wasmhost.Section(module, inputsSection), &in) == nil && in.Digest == b.digest(append(b.sources(), in.Files...))
}

// sources searches the project's folder, so that a new file counts too.
func (b *builder) sources() (names []string) {
	_ = fs.WalkDir(os.DirFS(b.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return nil // What cannot be read here, the compiler cannot read either.
		}
		isHidden := strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".cargo"
		switch {
		case entry.IsDir() && (isHidden || name == "target" || entry.Name() == "node_modules" || exists(filepath.Join(b.dir, name, "CACHEDIR.TAG"))):
			return fs.SkipDir
		case !entry.IsDir() && !isHidden && slices.Contains(b.language.sources, filepath.Ext(name)):
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (b *builder) digest(names []string) string {
	hash := sha256.New()
	for _, name := range names {
		content, _ := os.ReadFile(filepath.Join(b.dir, name)) // A missing file counts as an empty one.
		fmt.Fprintf(hash, "%q %d %s", name, len(content), content)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
