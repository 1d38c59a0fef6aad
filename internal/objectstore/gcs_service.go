package objectstore

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
)

// DefaultGCS is the endpoint of Google Cloud Storage.
const DefaultGCS = "https://storage.googleapis.com"

var bucketForm = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// gcsService speaks the JSON API of Google Cloud Storage.
type gcsService struct {
	endpoint       string
	client         *http.Client
	billingProject string
}

// NewGCS returns the Service of Google Cloud Storage. Token is as for NewHub. A billing project, if one is
// given, pays for buckets whose owners do not.
func NewGCS(endpoint string, token func() (string, error), billingProject string, transport http.RoundTripper) (Service, error) {
	u, err := parseEndpoint(endpoint, "the endpoint of Google Cloud Storage")
	if err != nil {
		return nil, err
	}
	return &gcsService{u.String(), newBearerClient(u, token, transport), billingProject}, nil
}

// Send implements Service.
func (g *gcsService) Send(ctx context.Context, r Request) (*http.Response, error) {
	address := g.endpoint + "/storage/v1/b/" + r.Place + "/o"
	query, header := url.Values{}, http.Header{}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	set("userProject", g.billingProject)
	switch r.Action {
	case Describe:
		address += "/" + url.PathEscape(r.Path)
		set("fields", "size,generation")
	case Read:
		address += "/" + url.PathEscape(r.Path)
		set("alt", "media")
		set("generation", r.Version)
		header.Set("Range", r.Range)
		// Otherwise an object that is stored in that encoding is expanded on its way, and the range ignored.
		header.Set("Accept-Encoding", "gzip")
	case List:
		set("prefix", r.Path)
		set("delimiter", "/")
		set("pageToken", r.Cursor)
		set("fields", "items(name,size,generation),prefixes,nextPageToken")
	default:
		return nil, permanent{errors.New("a bucket has no such request")}
	}
	return fetch(ctx, g.client, http.MethodGet, address+"?"+query.Encode(), header)
}
