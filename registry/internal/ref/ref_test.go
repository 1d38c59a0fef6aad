package ref

import (
	"slices"
	"strings"
	"testing"
)

var sum = "sha256:" + strings.Repeat("ab", 32)

func TestIs(t *testing.T) {
	for text, want := range map[string]bool{
		"oci://127.0.0.1/a": true, "acme/aug:1.2": true, "aug:^1": true, "aug@" + sum: true,
		"": false, "aug.wasm": false, "plugins/aug": false, "./a:1": false, "/a:1": false, "~/a:1": false,
		"12:30/plugin": false, "aug:2.wasm": false, "file:///a:1": false,
	} {
		if Is(text) != want {
			t.Errorf("Is(%q) is not %v", text, want)
		}
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"acme/aug:1.2":                "acme/aug:1.2",
		"aug:>=1, <2@" + sum:          "aug:>=1, <2@" + sum,
		"oci://LocalHost.:0443/a/b:1": "oci://localhost/a/b:1",
		"oci://[::1]:5000/a@" + sum:   "oci://[::1]:5000/a@" + sum,
		"oci://localhost/a":           "names no version",
		"oci://localhost":             "names no version",
		"oci:///a:1":                  "not a HOST",
		"oci://localhost:x/a:1":       "not a HOST",
		"oci://u:pw@localhost/a:1":    "cannot hold a user",
		"127.0.0.1:5000/a:1":          "write oci://127.0.0.1:5000/a:1",
		"Acme/aug:1":                  "lower-case",
		"acme/../aug:1":               "lower-case",
		"aug:":                        "a tag has",
		"aug:^x":                      "not a range",
		"aug:=>1":                     "not a range",
		"aug@sha256:ab":               "64 lower-case",
	} {
		r, err := Parse(text)
		if (err == nil && r.String() != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, %v; want %s", text, r, err, want)
		}
	}
}

func TestTagsSortAsVersionsDo(t *testing.T) {
	want := strings.Fields("latest main 0.9.0 1.2 1.2.0 2.0.0-rc.2 v2.0.0-rc.10 2.0.0 10.0.0-beta")
	if got := slices.SortedFunc(slices.Values(slices.Sorted(slices.Values(want))), CompareTags); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestBest(t *testing.T) {
	tags := strings.Fields("latest 0.0.3 0.0.4 0.3.1 0.3.9 0.4.0 1 1.2 1.2.0 1.2.9 v1.9.0 1.10.0 2.0.0-rc.1 2.0 2.0.0 3.0.0-rc.1")
	for text, want := range map[string]string{
		"*": "2.0.0", "^1.2": "1.10.0", "^1": "1.10.0", "^0": "0.4.0", "^0.3": "0.3.9", "^0.0": "0.0.4", "^0.0.3": "0.0.3",
		"~1.2": "1.2.9", "~1.2.3": "1.2.9", "~1": "1.10.0", "=1.2": "1.2.9", "=1.2.0": "1.2.0", "<=1.2": "1.2.9", "<1.2": "1",
		">=1.2, <1.10": "v1.9.0", ">1.2,<1.3": "", "^3": "", "^1.11": "",
	} {
		r, err := parseRange(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := r.Best(tags); got != want {
			t.Errorf("%s picks %q, not %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"oci://localhost:5000/a/b:^0.1,<2", "oci://[::1]/a:1", "a@" + sum} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(r.String()); err != nil || again.String() != r.String() {
			t.Fatalf("%q became %q, and then %q, %v", text, r, again, err)
		}
		if r.Range != nil {
			r.Range.Best([]string{"0", "1.2", "1.2.3"})
		}
	})
}
