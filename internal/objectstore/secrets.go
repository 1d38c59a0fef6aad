package objectstore

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

func isWeb(name string) bool {
	return strings.HasPrefix(name, "https://") || strings.HasPrefix(name, "http://")
}

// Redact returns a web URL less its user, password and query, and any other path as it is. It works on the text,
// so that it also serves for a URL that has braces or is malformed.
func Redact(name string) string {
	if !isWeb(name) {
		return name
	}
	scheme, rest, _ := strings.Cut(name, "://")
	rest, _, _ = strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndexByte(authority, '@')+1:]
}

// Conceal returns names for web URLs, by which the Store then knows them. It must come before any other call.
//
// Any part of a query may be a secret, or change when the URL is signed again, so none is in a name, and thus
// in no key, fingerprint or message. URLs that would share a name are numbered in their order instead.
func (s *Store) Conceal(addresses []string) []string {
	names := make([]string, len(addresses))
	given, counts := map[string]string{}, map[string]int{}
	s.web.addresses = map[string]string{}
	for i, address := range addresses {
		if given[address] == "" {
			plain := plainName(address)
			name := plain
			for s.web.addresses[name] != "" {
				counts[plain]++
				name = numbered(plain, counts[plain]+1)
			}
			given[address], s.web.addresses[name] = name, address
		}
		names[i] = given[address]
	}
	return names
}

// For is Conceal for a Store that is in use. A URL with a query or a password gets a Store of its own,
// on the same connections.
func (s *Store) For(address string) (*Store, string) {
	if Redact(address) == address {
		return s, address
	}
	own := &Store{web: &web{client: s.web.client}, retrier: s.retrier, seen: map[uint64]object{}}
	return own, own.Conceal([]string{address})[0]
}

func plainName(address string) string {
	name := Redact(address)
	if name != address && (strings.HasSuffix(name, "/") || strings.Count(name, "/") == 2) {
		return strings.TrimSuffix(name, "/") + "/index" // as for https://host/?id=7
	}
	return name
}

// numbered keeps the extensions last, as in "rows (2).csv.gz", since they tell a file's format.
func numbered(name string, n int) string {
	folder, file := path.Split(name)
	stem, _, _ := strings.Cut(file, ".")
	return fmt.Sprintf("%s%s (%d)%s", folder, stem, n, file[len(stem):])
}

// Parameters with which clouds and CDNs sign a URL. Those of Azure count only beside its "sig".
var (
	signingPrefixes = []string{"x-amz-", "x-goog-", "x-oss-"}
	signing         = []string{"signature", "sig", "expires", "policy", "key-pair-id", "awsaccesskeyid", "googleaccessid", "ossaccesskeyid"}
	azureSigning    = strings.Fields("sv ss srt sr sp st se si sip spr skoid sktid skt ske sks skv")
)

// selector hashes what in a URL may choose its content, beside the host and the path, or is 0 if there is nothing.
// An unknown kind of signature counts as such, which costs a new index but never gives another file's.
func selector(u *url.URL) uint64 {
	var parts []string
	if user := u.User.Username(); user != "" {
		parts = append(parts, user+"@")
	}
	isAzure := u.Query().Has("sig")
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, _, _ := strings.Cut(strings.ToLower(pair), "=")
		signs := slices.Contains(signing, name) || isAzure && slices.Contains(azureSigning, name) ||
			slices.ContainsFunc(signingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if pair != "" && !signs {
			parts = append(parts, pair)
		}
	}
	if parts == nil {
		return 0
	}
	return xxhash.Sum64String(strings.Join(parts, "&"))
}
