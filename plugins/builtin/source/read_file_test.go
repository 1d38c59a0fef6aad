package source_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
)

// readFiles replaces each path by its file's content, in samples with the key k.
func readFiles(t *testing.T, dir, root string, paths ...string) []op.Item {
	t.Helper()
	var catalog op.Catalog
	must(t, catalog.Add("", source.Provider()))
	operator, _ := catalog.Operator("read_file")
	p, err := op.NewParams(operator.Spec.Params, params{"root": root, "to": "f"})
	must(t, err)
	step, err := operator.Bind(op.Config{ID: "read_file", Field: "f", Params: p, In: record.Schema{Open: true}, Env: op.Env{Dir: dir}})
	must(t, err)
	c := &op.Chunk{Items: make([]op.Item, len(paths))}
	for i, path := range paths {
		c.Items[i].Key = "k"
		c.Items[i].Set("f", record.NewString(path))
	}
	must(t, step.Kernel.Run(t.Context(), c))
	return c.Items
}

func TestReadFileOnDisk(t *testing.T) {
	dir := t.TempDir()
	absolute := write(t, dir, "data/a [1].bin", "one")
	write(t, dir, "data/empty", "")
	must(t, os.Truncate(write(t, dir, "data/huge", ""), 1<<30+1))
	must(t, os.Symlink("gone", filepath.Join(dir, "data/link")))
	expect(t, readFiles(t, dir, "", "data/a [1].bin", absolute, "file://"+absolute), `k f=b"one"`, `k f=b"one"`, `k f=b"one"`)
	items := readFiles(t, dir, "data", "a [1].bin", "empty", "gone", "link", "a\x00", ".", "", "huge")
	expect(t, items, `k f=b"one"`, `k f=b""`, "k ! no file", "k ! no file", "k ! no file", "k ! a folder", "k ! no path", "k ! 1 GiB")
	for _, it := range items {
		if op.IsTransient(it.Err) || op.IsFatal(it.Err) {
			t.Errorf("on_error cannot skip %v", it.Err)
		}
	}
}

func TestReadFileOnTheWeb(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "d/50% #1?.bin", "odd")
	write(t, dir, "d/a", "a")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "sig=secret" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer server.Close()
	items := readFiles(t, "", server.URL+"/d?sig=secret", "50% #1?.bin", server.URL+"/d/a?sig=secret", "gone", server.URL+"/d/a")
	expect(t, items, `k f=b"odd"`, `k f=b"a"`, "k ! no file", "k ! 403")
	if op.IsTransient(items[2].Err) || !op.IsTransient(items[3].Err) || strings.Contains(items[2].Err.Error(), "secret") {
		t.Errorf("a missing file gives %v, and a refusal %v", items[2].Err, items[3].Err)
	}
}
