package grants

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/roots"
	"github.com/cedar-engine/cedar-engine/registry"
)

func (s *S3) check(dir string) error {
	name, isS3 := strings.CutPrefix(s.Prefix, "s3://")
	if bucket, _, _ := strings.Cut(name, "/"); !isS3 || bucket == "" || !roots.IsPlain(name) {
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
		if roots.IsPlain(name) && roots.Under("s3://"+name, s.Prefix) && len(s.Prefix) > len(best.Prefix) {
			best, found = s, true
		}
	}
	return best, found
}

// Listing is Object for the keys that start with a prefix. It goes by the folder that the prefix lies in, since a
// listing of "team" would show "team-b" too.
func (g Grants) Listing(bucket, prefix string) (S3, bool) {
	return g.Object(bucket, prefix[:strings.LastIndexByte(prefix, '/')+1])
}

// AllowsURL reports whether a URL lies under one of the prefixes, however a server reads its path.
func (g Grants) AllowsURL(u *url.URL) bool {
	return slices.ContainsFunc(g.URLs, func(text string) bool {
		prefix, err := parseWebPrefix(text)
		return err == nil && roots.URLUnder(u, prefix)
	})
}

func parseWebPrefix(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" || !roots.IsPlain(u.Path) {
		// The text is not repeated, since it may hold a password.
		return nil, errors.New("a prefix must be like https://host/folder/, with no user or query")
	}
	return u, nil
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
