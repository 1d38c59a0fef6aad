package grants

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/registry"
)

func (s *S3) check(dir string) error {
	name, isS3 := strings.CutPrefix(s.Prefix, "s3://")
	if bucket, _, _ := strings.Cut(name, "/"); !isS3 || bucket == "" || !isPlain(name) {
		return fmt.Errorf("the prefix %q must be like s3://bucket/folder/", s.Prefix)
	}
	s.Region = cmp.Or(s.Region, "us-east-1")
	s.Endpoint = strings.TrimSuffix(cmp.Or(s.Endpoint, "https://s3."+s.Region+".amazonaws.com"), "/")
	if u, err := parseWebPrefix(s.Endpoint); err != nil || u.Path != "" {
		return fmt.Errorf("the endpoint of %s must be like https://host:port", s.Prefix)
	}
	if (s.AccessKeyID == "") != (s.SecretAccessKey == "") || s.AccessKeyID != "" && s.CredentialsFile != "" {
		return fmt.Errorf("%s takes either access_key_id with secret_access_key, or credentials_file", s.Prefix)
	}
	return locate(dir, &s.CredentialsFile)
}

// Object finds the grant, by the longest prefix, under which an object may be read.
func (g Grants) Object(bucket, key string) (best S3, found bool) {
	name := bucket + "/" + key
	for _, s := range g.S3 {
		if isPlain(name) && under("s3://"+name, s.Prefix) && len(s.Prefix) > len(best.Prefix) {
			best, found = s, true
		}
	}
	return best, found
}

// Listing is Object for the keys that start with a prefix. That must end a folder's name, since a
// listing of "team" would show "team-b" too.
func (g Grants) Listing(bucket, prefix string) (S3, bool) {
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		return S3{}, false
	}
	return g.Object(bucket, prefix)
}

// AllowsURL reports whether a URL lies under one of the prefixes, however a server reads its path.
func (g Grants) AllowsURL(u *url.URL) bool {
	return u.Opaque == "" && isPlain(u.Path) && slices.ContainsFunc(g.URLs, func(text string) bool {
		prefix, err := parseWebPrefix(text)
		return err == nil && origin(u) == origin(prefix) && under(u.EscapedPath(), prefix.EscapedPath())
	})
}

func origin(u *url.URL) [3]string {
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])}
}

func parseWebPrefix(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" || !isPlain(u.Path) {
		// The text is not repeated, since it may hold a password.
		return nil, errors.New("a prefix must be like https://host/folder/, with no user or query")
	}
	return u, nil
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// isPlain is false for a path that some server would take to climb out of its folder: one with "..",
// be that escaped again, set off by backslashes or followed by a parameter, as in "..;x".
func isPlain(path string) bool {
	const mostLayers = 3
	for layers := 0; strings.Contains(path, "%") && escape.MatchString(path); layers++ {
		if layers == mostLayers {
			return false
		}
		path = escape.ReplaceAllStringFunc(path, func(code string) string {
			character, _ := url.PathUnescape(code) // The pattern matches only valid ones.
			return character
		})
	}
	path = strings.ReplaceAll(path, `\`, "/")
	for part := range strings.SplitSeq(path, "/") {
		if name, _, _ := strings.Cut(part, ";"); strings.TrimSpace(name) == ".." || strings.ContainsRune(part, 0) {
			return false
		}
	}
	return true
}

func checkRegistryPrefix(prefix string) error {
	_, err := registry.Under("x:1", prefix)
	return err
}

// Registry finds the grant, by the longest prefix, under which a reference may be pulled.
func (g Grants) Registry(reference string) (best Registry, found bool) {
	for _, r := range g.Registries {
		if inside, _ := registry.Under(reference, r.Prefix); inside && len(r.Prefix) > len(best.Prefix) {
			best, found = r, true
		}
	}
	return best, found
}
