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
	return readFilesWith(t, op.Config{Env: op.Env{Dir: dir}}, params{"root": root}, paths...)
}

func readFilesWith(t *testing.T, cfg op.Config, given params, paths ...string) []op.Item {
	t.Helper()
	var catalog op.Catalog
	must(t, catalog.Add("", source.Provider()))
	operator, _ := catalog.Operator("read_file")
	p, err := op.NewParams(operator.Spec.Params, given)
	must(t, err)
	p["to"] = "f"
	cfg.ID, cfg.Field, cfg.Params, cfg.In = "read_file", "f", p, record.Schema{Open: true}
	step, err := operator.Bind(cfg)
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

func TestAManifestReachesOnlyItsFolders(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"job/a", "photos/a", "lists [1]/a", "more/a", "private/a", "photos-2/a"} {
		write(t, dir, name, filepath.Dir(name))
	}
	for link, target := range map[string]string{
		"photos/out": "../private/a", "photos/folder": "../private", "photos/in": "../job/a", "alias": "photos", "photos/loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	const outside = "k ! outside the folders"
	cfg := op.Config{Env: op.Env{Dir: dir + "/job"}, SourcePaths: []string{write(t, dir, "lists [1]/m.jsonl", "")}}
	for _, root := range []string{"../photos", "../alias"} {
		for _, c := range [][2]string{
			{"a", `k f=b"photos"`}, {dir + "/photos/a", `k f=b"photos"`}, {dir + "/alias/a", `k f=b"photos"`},
			{"../job/a", `k f=b"job"`}, {"in", `k f=b"job"`}, {dir + "/lists [1]/a", `k f=b"lists [1]"`}, {"../more/a", `k f=b"more"`},
			{"../private/a", outside}, {dir + "/private/a", outside}, {"file://" + dir + "/private/a", outside},
			{"../private/none", outside}, {"../photos-2/a", outside}, {"x/../../private/a", outside},
			{"out", "k ! through a symbolic link"}, {"folder/a", "k ! through a symbolic link"}, {"loop", "k ! links"},
		} {
			expect(t, readFilesWith(t, cfg, params{"root": root, "allow": "../more"}, c[0]), c[1])
		}
	}
	expect(t, readFilesWith(t, cfg, params{"root": "../photos", "allow": "/"}, "out"), `k f=b"private"`)
	for _, manifest := range []string{"../more", "../more/*.jsonl", "../more/m-{0..3}.jsonl", "../more/*/m.jsonl"} {
		cfg.SourcePaths = []string{manifest}
		expect(t, readFilesWith(t, cfg, params{}, "../more/a", "../private/a"), `k f=b"more"`, outside)
	}
}

func TestAManifestFollowsLinksIntoCachesOfDataSets(t *testing.T) {
	dir := t.TempDir()
	digest := strings.Repeat("0123456789abcdef", 4)
	must(t, os.Mkdir(dir+"/data", 0o777))
	for name, stored := range map[string]string{
		"hub":   "hub/datasets--a--b/blobs/" + digest,
		"dvc":   ".dvc/cache/files/md5/01/" + digest[2:32],
		"annex": ".git/annex/objects/Xx/Yy/SHA256E-s1--" + digest + ".jpg/SHA256E-s1--" + digest + ".jpg",
	} {
		must(t, os.Symlink(write(t, dir, stored, name), dir+"/data/"+name))
		expect(t, readFiles(t, dir+"/data", "", name, "../"+stored), `k f=b"`+name+`"`, "k ! outside the folders")
	}
	must(t, os.Symlink(write(t, dir, "sso/cache/"+digest[:40]+".json", "token"), dir+"/data/token"))
	expect(t, readFiles(t, dir+"/data", "", "token"), "k ! through a symbolic link")
}

func TestAManifestReachesOnlyItsURLs(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/set/") {
			t.Errorf("%s was asked for", r.URL)
		}
		_, _ = w.Write([]byte(r.URL.RequestURI()))
	}))
	defer server.Close()
	const outside = "k ! outside the folders"
	cfg := op.Config{Env: op.Env{Dir: t.TempDir()}}
	refusal := readFilesWith(t, cfg, params{}, server.URL+"/set/a?sig=secret")
	expect(t, refusal, "k ! `allow`")
	if strings.Contains(refusal[0].Err.Error(), "secret") {
		t.Error(refusal[0].Err)
	}
	expect(t, readFilesWith(t, cfg, params{"allow": "http://"}, server.URL+"/set/a"), `k f=b"/set/a"`)
	expect(t, readFilesWith(t, cfg, params{"allow": server.URL + "/set"},
		server.URL+"/set/a", server.URL+"/set/../b", server.URL+"/set/%2e%2e/b", server.URL+"/settings"), `k f=b"/set/a"`, outside, outside, outside)

	cfg.SourcePaths = []string{server.URL + "/set/m.jsonl?sig=manifest"}
	expect(t, readFilesWith(t, cfg, params{"root": server.URL + "/set/images?sig=root"}, "a", "../b", "../../c"),
		`k f=b"/set/images/a?sig=root"`, `k f=b"/set/b"`, outside)
}

func TestACocoFileNameReachesOnlyItsFolders(t *testing.T) {
	dir := t.TempDir()
	private, inside := write(t, dir, "private/a.jpg", "P"), write(t, dir, "set/images/a.jpg", "I")
	must(t, os.Symlink(private, dir+"/set/images/link.jpg"))
	load := func(name string, p params) (op.Dataset, error) {
		p["path"] = write(t, dir, "set/a.json", `{"images": [{"id": 1, "file_name": "`+name+`"}], "annotations": [], "categories": []}`)
		return openIn(t, op.Env{}, "coco", p)
	}
	for name, want := range map[string]string{
		private: "outside the folders", "../private/a.jpg": "outside the folders", "link.jpg": "symbolic link", "private/a.jpg": "cannot find",
	} {
		if _, err := load(name, params{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	for name, want := range map[string]string{inside: "I", "link.jpg": "P"} {
		d, err := load(name, params{"allow": dir + "/private"})
		must(t, err)
		if it := read(t, d)[0]; it.Err != nil || string(it.Get("image").Data) != want {
			t.Errorf("%s gives %v", name, showAll([]op.Item{it}))
		}
	}
}
