package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const document = `plugins:
  aug: {path: aug.wasm, assets: {words: words.txt, absent: absent.txt}}
  py: {command: [python3, tool/main.py, words.txt]}
  theirs: installed://theirs
source: {lines: words.txt}
steps:
  - any_order:
      - text.tokenize: model
  - read_file: {root: words.txt}
`

// gathered writes a project in which each file holds its own name, and gathers it.
func gathered(t testing.TB, o Options) *Bundle {
	dir := t.TempDir()
	for _, name := range []string{"aug.wasm", "words.txt", "model/tokenizer.json", "tool/main.py", "tool/near.py", "tool/far/away.py", "tool/unused.py"} {
		text := name + map[string]string{"tool/main.py": "\nimport os, near as n", "tool/near.py": "\n  from far.away import x"}[name]
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return must(Gather(t.Context(), must(pipeline.Parse([]byte(document), filepath.Join(dir, "train.yaml"))), o))
}

func stored(t testing.TB, b *Bundle) *Store {
	store := must(OpenStore(t.TempDir(), Limits{}))
	for _, f := range must(store.Missing(b.Manifest)) {
		content := must(b.Open(f.Digest))
		check(t, errors.Join(store.Put(f, content), content.Close()))
	}
	return store
}

func TestADocumentOpensAgainstAStore(t *testing.T) {
	b := gathered(t, Options{Everything: true})
	store := stored(t, b)
	if missing := must(store.Missing(b.Manifest)); missing != nil {
		t.Errorf("still missing: %v", missing)
	}
	doc := must(b.Manifest.Document(store.Dir(), "/data"))
	assets := must(doc.Plugins[0].Written())["assets"].(map[string]any)
	tokenize, command := doc.Steps[0].Steps[0], doc.Plugins[1].Command
	for name, path := range map[string]string{
		"aug.wasm": doc.Plugins[0].Ref, "words.txt": assets["words"].(string),
		"model/tokenizer.json": must(tokenize.Args.Params([]op.Param{{Name: "path", Type: op.Path}})).String("path"),
		"tool/main.py":         command[1], "tool/far/away.py": filepath.Join(command[1], "../far/away.py"),
	} {
		if !strings.HasPrefix(path, store.Dir()) || !strings.HasPrefix(string(must(os.ReadFile(path))), name) {
			t.Errorf("%s is not at %s", name, path)
		}
	}
	if assets["absent"] != "absent.txt" || command[2] != "words.txt" || doc.Plugins[2].Ref != "installed://theirs" || len(b.Manifest.Params) != 1 {
		t.Errorf("more was rewritten than should be: %v, %v, %v", assets, command, b.Manifest.Params)
	}
	if len(b.Manifest.Plugins["py"].Program) != 3 || tokenize.Pos.Line != 8 {
		t.Errorf("the program is %v, and the step at line %d", b.Manifest.Plugins["py"].Program, tokenize.Pos.Line)
	}
	if !b.Manifest.HasPrograms() || b.WithoutPrograms().Manifest.HasPrograms() || gathered(t, Options{}).Manifest.HasPrograms() {
		t.Error("programs must be there only when they are asked for")
	}
	if _, err := b.Manifest.Document(t.TempDir(), "/data"); err == nil || !strings.Contains(err.Error(), "not been uploaded") {
		t.Errorf("with another store: %v", err)
	}
}

func blob(letter string, size int) (File, *strings.Reader) {
	text := strings.Repeat(letter, size)
	return File{Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Size: int64(size)}, strings.NewReader(text)
}

func TestAStoreChecksContentAndKeepsItsLimits(t *testing.T) {
	store := must(OpenStore(t.TempDir(), Limits{Blob: 10_000, Total: 25_000}))
	old, _ := blob("a", 10_000)
	for _, wrong := range []string{"a", strings.Repeat("b", 10_000)} {
		if err := store.Put(old, strings.NewReader(wrong)); err == nil || len(store.list(blobsName)) > 0 {
			t.Fatalf("wrong content gave %v, and left %v", err, store.list(blobsName))
		}
	}
	check(t, store.Put(blob("a", 10_000)))
	check(t, store.Put(blob("b", 10_000)))
	for _, size := range []int{10_001, 6_000} {
		if err := store.Put(blob("c", size)); !errors.Is(err, ErrLimit) {
			t.Errorf("%d more bytes: %v", size, err)
		}
	}
	check(t, os.Chtimes(blobPath(store.dir, old), time.Time{}, time.Now().Add(-2*keepFor)))
	check(t, store.Put(blob("c", 6_000)))
	kept, _ := blob("b", 10_000)
	if missing := must(store.Missing(Manifest{Version: Version, Params: []Param{{Files: []File{old, kept}}}})); !slices.Equal(missing, []File{old}) {
		t.Errorf("missing: %v", missing)
	}
}

// No manifest leads to a path outside the store, or to a panic.
func FuzzManifest(f *testing.F) {
	b := gathered(f, Options{Everything: true})
	store, text := stored(f, b), string(must(json.Marshal(b.Manifest)))
	for _, change := range [][2]string{
		{"", ""}, {`"main.py"`, `"../../../main.py"`}, {`"at":1`, `"at":7`}, {`"digest":"`, `"digest":"../`}, {`"files":[`, `"files":[],"x":[`},
	} {
		f.Add(strings.Replace(text, change[0], change[1], 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var m Manifest
		if json.Unmarshal([]byte(text), &m) != nil {
			return
		}
		doc, err := m.Document(store.Dir(), "/data")
		if err != nil {
			return
		}
		for _, p := range doc.Plugins {
			if sent := m.Plugins[p.Name]; sent.Module != nil && !strings.HasPrefix(p.Ref, store.Dir()) ||
				len(sent.Program) > 0 && !strings.HasPrefix(p.Command[sent.At], store.Dir()) {
				t.Errorf("plugin %s is at %s %v", p.Name, p.Ref, p.Command)
			}
		}
	})
}
