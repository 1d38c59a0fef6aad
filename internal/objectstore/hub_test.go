package objectstore

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

func TestHubNames(t *testing.T) {
	for name, want := range map[string]hubName{
		"hf://a/b":                                   {"models/a/b", "main", ""},
		"hf://models/a/b.c/x/y/":                     {"models/a/b.c", "main", "x/y"},
		"hf://datasets/a/b@v1.0/x@2.png":             {"datasets/a/b", "v1.0", "x@2.png"},
		"hf://datasets/a/b/x@2.png":                  {"datasets/a/b", "main", "x@2.png"},
		"hf://datasets/a/b@refs/convert/parquet/x/*": {"datasets/a/b", "refs/convert/parquet", "x/*"},
		"hf://a/b@refs/pr/12":                        {"models/a/b", "refs/pr/12", ""},
		"hf://a/b@x%2Fy/50%":                         {"models/a/b", "x/y", "50%"},

		"hf://gpt2": {}, "hf://datasets/a": {}, "hf://a/b@": {}, "hf://a/b@%2E%2E": {}, "hf://a/b/../c": {}, "hf://a--b/c": {}, "hf://a/*": {},
	} {
		if got, err := parseHubName(name); got != want || (err != nil) != (want == hubName{}) {
			t.Errorf("%s gives %#v and %v", name, got, err)
		}
	}
}

// No name leads out of its repository's folder in the cache, and each is the same after it has been relayed.
func FuzzHubName(f *testing.F) {
	for _, seed := range []string{"a/b", "datasets/a/b@refs/pr/1/x", "a/b@..%2Fx/y", "spaces/a/b/./x", "models/datasets/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseHubName(hubScheme + text)
		if err != nil {
			return
		}
		folder := filepath.Join("/cache", repositoryFolder(n), "snapshots")
		if path := cachePath("/cache", n, "snapshots", n.revision, n.path); !strings.HasPrefix(path, folder+"/") || filepath.Dir(filepath.Dir(folder)) != "/cache" {
			t.Errorf("%q leads to %s", text, path)
		}
		sent := n.request(Read)
		if got, ok := ParseRequest(sent.address("hf")); got != sent || ok != (roots.IsPlain(n.path) && roots.IsPlain(n.revision)) {
			t.Errorf("%#v is relayed as %#v, %v", sent, got, ok)
		}
	})
}

func TestARelayedRequestStaysInItsPlace(t *testing.T) {
	for scheme, requests := range map[string][]Request{
		"hf": {
			{Place: "datasets/a/b", Version: "main", Path: "../../c/d"}, {Place: "datasets/a/b", Version: "%2e%2e"},
			{Place: "datasets/a/b/../c", Version: "main"}, {Place: "datasets/a/b?x", Version: "main"}, {Place: "datasets/a/b"},
		},
		"gs": {{Place: "a/o/b", Path: "x"}, {Place: "a", Path: "x/../y"}, {Action: Describe, Place: "a"}, {Action: Read, Place: "a", Path: "."}},
	} {
		for _, r := range requests {
			if _, ok := ParseRequest(r.address(scheme)); ok {
				t.Errorf("%s accepts %#v", scheme, r)
			}
		}
	}
}

func TestASpentQuotaIsWaitedOut(t *testing.T) {
	throttle := func(since time.Duration, h http.Header) (int, error) {
		if since >= 200*time.Second {
			return 0, nil
		}
		h.Set("RateLimit", `"resolvers";r=0;t=200`)
		return http.StatusTooManyRequests, nil
	}
	eachProtocol(t, throttle, func(t *testing.T, o *outage, read func() error) {
		if err := read(); err != nil || o.requests[1].Truncate(time.Second) != 200*time.Second {
			t.Errorf("%v, with requests at %v", err, o.requests)
		}
	})
}

// The transport behind the guard is in memory, so no request leaves the test.
func TestCredentialsDoNotLeadToMetadataUnasked(t *testing.T) {
	for host, refused := range map[string]bool{
		"169.254.0.1": true, "[fd00:ec2::254]": true, "Metadata.Google.Internal.": true, "[::ffff:169.254.0.1]:80": true, "127.0.0.1": false, "sts.test": false,
	} {
		behind := &outage{fail: func(time.Duration, http.Header) (int, error) { return http.StatusOK, nil }}
		_, err := fetch(t.Context(), &http.Client{Transport: noMetadata{behind}}, http.MethodGet, "http://"+host+"/token", nil)
		if errors.Is(err, errNoMetadata) != refused || (len(behind.requests) == 0) != refused {
			t.Errorf("%s: %v, after %d requests", host, err, len(behind.requests))
		}
	}
}
