package source_test

import (
	"archive/tar"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func TestS3(t *testing.T) {
	address, put := startS3(t)
	proxy := newFaultyProxy(t, address)
	useS3(t, proxy.URL)

	// same stores files on disk and in the bucket, and checks that both read alike through the faults.
	same := func(t *testing.T, source, pattern string, files map[string][]byte) {
		dir := t.TempDir()
		for name, content := range files {
			write(t, dir, name, content)
			put(source+"/"+name, content)
		}
		proxy.faulty.Store(true)
		defer proxy.faulty.Store(false)
		local, remote := open(t, source, params{"path": dir + pattern}), open(t, source, params{"path": "s3://data/" + source + pattern})
		expect(t, read(t, remote), showAll(read(t, local))...)
		if local.Info().Fingerprint != remote.Info().Fingerprint {
			t.Error("the fingerprint depends on the store")
		}
	}
	t.Run("every file is accounted for", func(t *testing.T) { accountForObjects(t, put) })
	t.Run("each source", func(t *testing.T) {
		one := shard(t, tar.FormatPAX, "a.jpg="+strings.Repeat("p", 30000), "a.cls=1")
		same(t, "image_folder", "", map[string][]byte{"a/z.jpg": {1}, "a/n/é +%#[1].png": {2}, "a b/empty.jpg": {}, "a/._z.jpg": {3}})
		same(t, "webdataset", "/s-{0..1}.tar", map[string][]byte{"s-0.tar": one, "s-1.tar": gzipped(t, one)})
		same(t, "jsonl", "/*/p*", map[string][]byte{"x/p1": []byte(`{"a": 1}`), "y/p2": zstded(t, `{"a": 2}`), "y/other": {0}})
		same(t, "parquet", "/", map[string][]byte{"t.parquet": smallParquet(t)})
		same(t, "coco", "/a.json", map[string][]byte{"a.json": []byte(annotations), "images/a.jpg": {1}, "images/sub/b.jpg": {2}})
	})

	t.Run("streamed shards", func(t *testing.T) {
		content := longShard(t)
		put("streamed/s.tar", content)
		put("streamed/s.tgz", gzipped(t, content))
		proxy.faulty.Store(true)
		defer proxy.faulty.Store(false)
		streamsAsIndexed(t, "s3://data/streamed/s.tar", content)
		streamsAsIndexed(t, "s3://data/streamed/s.tgz", content)
	})

	t.Run("read_file", func(t *testing.T) {
		put("listed/é +%#.bin", []byte("content"))
		proxy.faulty.Store(true)
		defer proxy.faulty.Store(false)
		expect(t, readFiles(t, "", "s3://data/listed/", "./é +%#.bin", "s3://data/listed/é +%#.bin", "gone"),
			`k f=b"content"`, `k f=b"content"`, "k ! no file")
	})

	t.Run("a listing of several pages", func(t *testing.T) {
		var writers errgroup.Group
		writers.SetLimit(8)
		for i := range 1010 {
			writers.Go(func() error { put(fmt.Sprintf("many/%04d", i), nil); return nil })
		}
		must(t, writers.Wait())
		proxy.faulty.Store(true)
		defer proxy.faulty.Store(false)
		expect(t, read(t, open(t, "files", params{"path": "s3://data/many"}))[1008:], `1008 data=b""`, `1009 data=b""`)
	})

	t.Run("neighbours share a read", func(t *testing.T) {
		const rows = 20000
		text := manyLines(rows)
		put("big.txt", []byte(text))
		p := params{"path": "s3://data/big.txt", "shuffle_by": "block"}
		proxy.faulty.Store(true)
		checkLines(t, open(t, "lines", p), rand.New(rand.NewPCG(1, 2)).Perm(rows))
		proxy.faulty.Store(false)

		requests, bytes := proxy.requests.Load(), proxy.bytes.Load()
		d := open(t, "lines", p)
		checkLines(t, d, rand.New(rand.NewPCG(3, 4)).Perm(rows))
		if requests, bytes = proxy.requests.Load()-requests, proxy.bytes.Load()-bytes; requests > 12 || bytes > int64(len(text)) {
			t.Errorf("a second run made %d requests for %d bytes, of %d", requests, bytes, len(text))
		}
	})

	t.Run("a large record is fetched alone", func(t *testing.T) {
		put("large.txt", []byte(strings.Repeat(strings.Repeat("x", 1<<20)+"\n", 33)))
		d := open(t, "lines", params{"path": "s3://data/large.txt"})
		before := proxy.bytes.Load()
		c := &op.Chunk{Items: []op.Item{{Index: 4}}}
		must(t, errors.Join(d.Read(t.Context(), c, func(string) bool { return true }), c.Items[0].Err))
		if got := proxy.bytes.Load() - before; got > 1<<20+64<<10 || len(c.Items[0].Get("text").Data) != 1<<20 {
			t.Errorf("one record took %d bytes", got)
		}
	})

	t.Run("a changed object", func(t *testing.T) {
		for _, source := range []string{"lines", "files"} {
			put("changing.txt", []byte("one"))
			d := open(t, source, params{"path": "s3://data/changing.txt"})
			put("changing.txt", []byte("two"))
			if err := read(t, d)[0].Err; !op.IsFatal(err) || !strings.Contains(err.Error(), "changing.txt: it changed during the run") {
				t.Errorf("%s gives %v", source, err)
			}
		}
	})

	t.Run("TLS", func(t *testing.T) {
		secure := httptest.NewUnstartedServer(proxy.Config.Handler)
		secure.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		secure.StartTLS()
		defer secure.Close()
		useS3(t, secure.URL)
		put("secure/a.txt", []byte("1\n2"))
		folder := params{"path": "s3://data/secure"}
		refused(t, "lines", folder, "certificate")

		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
		t.Setenv("AWS_CA_BUNDLE", write(t, t.TempDir(), "ca.pem", authority))
		proxy.faulty.Store(true)
		defer proxy.faulty.Store(false)
		expect(t, read(t, open(t, "lines", folder)), `a.txt:0 text="1"`, `a.txt:1 text="2"`)
	})

	t.Run("settings", func(t *testing.T) {
		put("one.txt", []byte("1"))
		one := params{"path": "s3://data/one.txt"}
		refused(t, "lines", params{"path": "s3://data/none.txt"}, "s3://data/none.txt: file does not exist")
		refused(t, "lines", params{"path": "s3://nothing/"}, "nothing")
		refused(t, "lines", params{"path": "ftp://data/one.txt"}, "ftp:// is not supported")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		refused(t, "lines", one, "check the credentials")
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		refused(t, "lines", one, "no credentials were found")

		t.Setenv("AWS_PROFILE", "team")
		refused(t, "lines", one, "no such profile")
		dir := t.TempDir()
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", write(t, dir, "credentials", "[team]\naws_access_key_id="+accessKey+"\naws_secret_access_key="+secretKey))
		t.Setenv("AWS_CONFIG_FILE", write(t, dir, "config", "[profile team]\nregion = eu-west-1\ns3 =\n  addressing_style = path\n"))
		expect(t, read(t, open(t, "lines", one)), `one.txt:0 text="1"`)
	})
}

func TestWebServer(t *testing.T) {
	dir := t.TempDir()
	const rows = 6000
	write(t, dir, "big.txt.gz", gzipped(t, manyLines(rows)))
	write(t, dir, "s-0.txt", "a\nb")
	write(t, dir, "s-1.txt", "")
	write(t, dir, "s-2.txt", "c")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		folder, name, _ := strings.Cut(r.URL.Path[1:], "/")
		switch {
		case folder == "moved":
			http.Redirect(w, r, "/plain/"+name, http.StatusFound)
			return
		case folder == "signed" && r.URL.RawQuery != "signature=a/b":
			w.WriteHeader(http.StatusForbidden)
			return
		case folder == "whole":
			r.Header.Del("Range")
		}
		http.ServeFile(w, r, dir+"/"+name)
	}))
	defer server.Close()
	proxy := newFaultyProxy(t, server.Listener.Addr().String())
	proxy.faulty.Store(true)

	for folder, query := range map[string]string{"plain": "", "moved": "", "whole": "", "signed": "?signature=a/b"} {
		base := proxy.URL + "/" + folder
		expect(t, read(t, open(t, "lines", params{"path": base + "/s-{0..2}.txt" + query})),
			`s-0.txt:0 text="a"`, `s-0.txt:1 text="b"`, `s-2.txt:0 text="c"`)
		checkLines(t, open(t, "lines", params{"path": base + "/big.txt.gz" + query}), slices.Concat([]int{rows - 1}, rand.New(rand.NewPCG(1, 2)).Perm(rows)))
	}
	refused(t, "lines", params{"path": server.URL + "/signed/s-0.txt?signature=wrong"}, "/signed/s-0.txt: the server answers 403")
	refused(t, "lines", params{"path": server.URL + "/plain/s-*.txt"}, "cannot list files")

	d := open(t, "lines", params{"path": server.URL + "/plain/s-2.txt"})
	write(t, dir, "s-2.txt", "longer")
	if err := read(t, d)[0].Err; !op.IsFatal(err) {
		t.Errorf("a changed file gives %v", err)
	}
}

func TestURLsThatDifferInTheirQuery(t *testing.T) {
	// Nothing but the content tells the files apart: they have one size, and no tag or time.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("row "+r.URL.Query().Get("id")))
	}))
	defer server.Close()
	get := server.URL + "/get.txt?id="
	for _, path := range []any{get + "{1..2}&key=k", []string{get + "1&key=other", get + "2", get + "2"}} {
		expect(t, read(t, open(t, "lines", params{"path": path})), `get.txt:0 text="row 1"`, `get (2).txt:0 text="row 2"`)
	}
	expect(t, read(t, open(t, "files", params{"path": server.URL + "?id={1,2}"})), `index data=b"row 1"`, `index (2) data=b"row 2"`)

	for _, source := range []string{"lines", "files"} {
		identify := func(query string) (fingerprint, version string) {
			d := open(t, source, params{"path": get + query})
			version, err := d.(op.Versioned).Version(t.Context(), 0)
			must(t, err)
			return d.Info().Fingerprint, version
		}
		fingerprint, version := identify("1&sig=first")
		if f, v := identify("2&sig=first"); f == fingerprint || v == version {
			t.Errorf("%s takes another file for the same", source)
		}
		if f, v := identify("1&sig=second"); f != fingerprint || v != version {
			t.Errorf("%s takes a URL that was signed again for another file", source)
		}
		if f, _ := identify("1&unknown_kind_of_token=x"); f != fingerprint {
			t.Errorf("%s would refuse its checkpoint", source)
		}
	}
}

func TestSecretsGoOnlyToTheirOwnURL(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen := fmt.Sprint(r.URL, r.Header); strings.Contains(seen, "secret") || strings.Contains(seen, "Basic") {
			t.Errorf("the target of a redirect sees %s", seen)
		}
		fmt.Fprint(w, "moved")
	}))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch r.URL.Path {
		case "/moves":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case "/loops":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/astray":
			w.Header().Set("Location", "/%zz?sig=secret")
			w.WriteHeader(http.StatusFound)
		default:
			fmt.Fprint(w, password, "|", r.URL.RawQuery)
		}
	}))
	defer server.Close()
	private := strings.Replace(server.URL, "://", "://me:secret@", 1)
	paths := []string{server.URL + "/a", private + "/b{1,2}?secret", server.URL + "/c{1,2}?own", server.URL + "/b1", private + "/moves?secret"}
	expect(t, read(t, open(t, "files", params{"path": paths})), `a data=b"|"`, `b1 data=b"secret|secret"`, `b2 data=b"secret|secret"`,
		`c1 data=b"|own"`, `c2 data=b"|own"`, `b1 (2) data=b"|"`, `moves data=b"moved"`)
	for path, want := range map[string]string{"/loops": "redirects more", "/astray": "not a web URL", "/%zz": "not a valid URL", "/{0..2000000}": "braces"} {
		_, err := openIn(t, op.Env{}, "files", params{"path": private + path + "?secret"})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", path, err)
		}
	}
}
