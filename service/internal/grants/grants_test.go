package grants

import (
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
)

var web = Grants{URLs: []string{"https://data.test/open/", "http://plain.test:8080"}}

func TestURLs(t *testing.T) {
	for text, want := range map[string]bool{
		"https://data.test/open/a.tar":           true,
		"https://DATA.test:443/open/a%20b?x=../": true,
		"https://data.test/open/a..b/100%25":     true,
		"http://plain.test:8080/anything":        true,
		"http://plain.test/anything":             false,
		"http://data.test/open/a":                false,
		"https://data.test:8443/open/a":          false,
		"https://data.test.other.test/open/a":    false,
		"https://data.test@other.test/open/a":    false,
		"https://data.test/opened/a":             false,
		"https://data.test/open%2fa":             false,
		"https://data.test/open/../a":            false,
		"https://data.test/open/%2E%2e/a":        false,
		"https://data.test/open/%252e%252e/a":    false,
		"https://data.test/open/..%2fa":          false,
		"https://data.test/open/..%5ca":          false,
		"https://data.test/open/..;x/a":          false,
		"https:data.test/open/a":                 false,
	} {
		if u, err := url.Parse(text); err != nil || web.AllowsURL(u) != want {
			t.Errorf("%s: allowed should be %v (%v)", text, want, err)
		}
	}
}

// However often a server unescapes an allowed path, it stays under the prefix.
func FuzzAllowsURL(f *testing.F) {
	for _, seed := range []string{"a/b", "../a", "%2e./a", "%25%32%65%25%32%65/a", "%252%2565%252%2565/a", "a/%2525252e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		u, err := url.Parse("https://data.test/open/" + rest)
		if err != nil || !web.AllowsURL(u) {
			return
		}
		for name, before := u.Path, ""; err == nil && name != before; name, err = url.PathUnescape(name) {
			if before = name; !strings.HasPrefix(path.Clean(name)+"/", "/open/") {
				t.Fatalf("%s is allowed, and may be read as %s", u, name)
			}
		}
	})
}

func TestS3TakesTheLongestPrefixByWholeFolders(t *testing.T) {
	g := Grants{S3: []S3{{Prefix: "s3://data/team/raw/"}, {Prefix: "s3://data/team"}, {Prefix: "s3://open"}}}
	for name, want := range map[string]string{
		"data/team/a": "s3://data/team", "data/team/raw/a": "s3://data/team/raw/", "open/a": "s3://open",
		"data/team-b/a": "", "data/team/../a": "", "opener/a": "", "data/": "",
	} {
		bucket, key, _ := strings.Cut(name, "/")
		if got, ok := g.Object(bucket, key); got.Prefix != want || ok != (want != "") {
			t.Errorf("%s gets %q", name, got.Prefix)
		}
	}
	for prefix, want := range map[string]bool{"team/": true, "team/a/": true, "team/a": true, "team": false, "": false} {
		if _, ok := g.Listing("data", prefix); ok != want {
			t.Errorf("the listing of %q: allowed is %v", prefix, ok)
		}
	}
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	for want, g := range map[string]Grants{
		"roots: stat":             {Roots: []string{"missing"}},
		"is not a folder":         {Roots: []string{""}},
		"like s3://bucket":        {S3: []S3{{Prefix: "bucket/folder"}}},
		"like https://host:port":  {S3: []S3{{Prefix: "s3://b", Endpoint: "host:9000"}}},
		"with secret_access_key":  {S3: []S3{{Prefix: "s3://b", AccessKeyID: "id"}}},
		"no user or query":        {URLs: []string{"https://user:hunter2@data.test/"}},
		"must have no tag":        {Registries: []Registry{{Prefix: "acme/aug:1"}}},
		"registries: ":            {Registries: []Registry{{}}},
		"missing.pub":             {Registries: []Registry{{Prefix: "acme", Keys: []string{"missing.pub"}}}},
		"plugins: p: its `comman": {Plugins: map[string]Plugin{"p": {Command: []string{"python"}}}},
		"needs an `address`":      {Workers: []Worker{{}}},
	} {
		if err := g.Check(t.TempDir()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestExposesSeesThroughLinks(t *testing.T) {
	dir := t.TempDir()
	if os.Mkdir(dir+"/root", 0o700) != nil || os.Symlink("root", dir+"/alias") != nil {
		t.Fatal("cannot set up")
	}
	g := Grants{Roots: []string{dir + "/root"}}
	for name, want := range map[string]bool{"/alias/not/yet": true, "/root": true, "/rooted/a": false, "": false} {
		if g.Exposes(dir+name) != want {
			t.Errorf("%q: exposed should be %v", name, want)
		}
	}
}
