package objectstore

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func TestURLsGetDistinctNamesWithNoSecret(t *testing.T) {
	part := func(choices ...string) *rapid.Generator[string] { return rapid.SampledFrom(choices) }
	address := rapid.Custom(func(t *rapid.T) string {
		return "https://" + part("", "me:SECRET@", "you:SECRET@x@").Draw(t, "user") + "h" +
			part("", "/", "/index", "/a.csv.gz", "/a (2).csv.gz", "/%zz", "/a@b").Draw(t, "path") +
			part("", "?SECRET", "?id=1&k=SECRET", "?id=2&k=SECRET/@?").Draw(t, "query")
	})
	rapid.Check(t, func(t *rapid.T) {
		addresses, s := rapid.SliceOf(address).Draw(t, "addresses"), New(op.Env{})
		for i, name := range s.Conceal(addresses) {
			if strings.Contains(name, "SECRET") || s.web.addresses[name] != addresses[i] || strings.Contains(name, ".gz") && !strings.HasSuffix(name, ".csv.gz") {
				t.Fatalf("%s is named %s, which stands for %s", addresses[i], name, s.web.addresses[name])
			}
		}
	})
}

func TestSigningAgainSelectsTheSameContent(t *testing.T) {
	var distinct []uint64
	for _, same := range [][]string{
		{"", "X-Amz-Date=1&X-Amz-Signature=a", "sv=1&se=2&sp=r&sig=a", "Expires=1&Signature=a&Key-Pair-Id=k"},
		{"id=1", "id=1&X-Goog-Signature=a", "sig=b&id=1"},
		{"id=2"}, {"st=1"}, {"st=2"}, {"token=a"},
	} {
		first := selector(&url.URL{RawQuery: same[0]})
		for _, query := range same {
			if selector(&url.URL{RawQuery: query}) != first || slices.Contains(distinct, first) {
				t.Errorf("%q is in the wrong group", query)
			}
		}
		distinct = append(distinct, first)
	}
}
