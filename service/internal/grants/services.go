package grants

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// Hub is some repositories of the Hugging Face Hub, at any revision. With no token its requests are anonymous.
type Hub struct {
	Prefix    string `yaml:"prefix" json:"prefix"` // hf://datasets/ORG/NAME, hf://ORG/, hf://datasets/ or hf://
	Endpoint  string `yaml:"endpoint,omitempty" json:"endpoint,omitempty"`
	Token     string `yaml:"token,omitempty" json:"token,omitempty"`
	TokenFile string `yaml:"token_file,omitempty" json:"token_file,omitempty"`
}

// GCS is a bucket of Google Cloud Storage, or a folder in one. With no file its requests are anonymous.
type GCS struct {
	Prefix   string `yaml:"prefix" json:"prefix"` // gs://bucket/folder/
	Endpoint string `yaml:"endpoint,omitempty" json:"endpoint,omitempty"`
	// CredentialsFile is a service account's key, or application-default credentials.
	CredentialsFile string `yaml:"credentials_file,omitempty" json:"credentials_file,omitempty"`
	// BillingProject pays for reading a bucket whose owner does not.
	BillingProject string `yaml:"billing_project,omitempty" json:"billing_project,omitempty"`
}

var hubPlaces = regexp.MustCompile(`^\w+(/\w[\w.-]*){0,2}/?$`)

func (h *Hub) check(dir string) error {
	if !objectstore.IsHub(h.Prefix) || !hubPlaces.MatchString(objectstore.HubPlace(h.Prefix)) {
		return fmt.Errorf("the prefix %q must be like hf://datasets/ORG/NAME or hf://ORG/, with no revision or folder", h.Prefix)
	}
	h.Endpoint = cmp.Or(h.Endpoint, objectstore.DefaultHub)
	if _, err := parseWebPrefix(h.Endpoint); err != nil {
		return fmt.Errorf("the endpoint of %s must be like https://host:port", h.Prefix)
	}
	if h.Token != "" && h.TokenFile != "" {
		return fmt.Errorf("%s takes either token or token_file", h.Prefix)
	}
	return locate(dir, &h.TokenFile)
}

// place is what a repository's name must start with. A bare hf:// covers all kinds.
func (h Hub) place() string {
	if h.Prefix == "hf://" {
		return ""
	}
	return strings.TrimSuffix(objectstore.HubPlace(h.Prefix), "/") + "/"
}

// Repository finds the grant, by the longest prefix, under which a repository such as datasets/ORG/NAME may be read.
func (g Grants) Repository(name string) (best Hub, found bool) {
	for _, h := range g.Hub {
		if strings.HasPrefix(name+"/", h.place()) && (!found || len(h.place()) > len(best.place())) {
			best, found = h, true
		}
	}
	return best, found
}

func (s *GCS) check(dir string) error {
	name, isGCS := strings.CutPrefix(s.Prefix, "gs://")
	if bucket, _, _ := strings.Cut(name, "/"); !isGCS || bucket == "" || !roots.IsPlain(name) {
		return fmt.Errorf("the prefix %q must be like gs://bucket/folder/", s.Prefix)
	}
	s.Endpoint = cmp.Or(s.Endpoint, objectstore.DefaultGCS)
	if _, err := parseWebPrefix(s.Endpoint); err != nil {
		return fmt.Errorf("the endpoint of %s must be like https://host:port", s.Prefix)
	}
	return locate(dir, &s.CredentialsFile)
}

// Bucket is Object and Listing for Google Cloud Storage.
func (g Grants) Bucket(r objectstore.Request) (best GCS, found bool) {
	key := r.Path
	if r.Action == objectstore.List {
		key = key[:strings.LastIndexByte(key, '/')+1]
	}
	for _, s := range g.GCS {
		if roots.Under("gs://"+r.Place+"/"+key, s.Prefix) && len(s.Prefix) > len(best.Prefix) {
			best, found = s, true
		}
	}
	return best, found
}

// SecretFiles lists the files of credentials that the grants name.
func (g Grants) SecretFiles() (files []string) {
	for _, s := range g.S3 {
		files = append(files, s.CredentialsFile)
	}
	for _, s := range g.GCS {
		files = append(files, s.CredentialsFile)
	}
	for _, h := range g.Hub {
		files = append(files, h.TokenFile)
	}
	return files
}
