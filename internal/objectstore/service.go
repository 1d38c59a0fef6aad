package objectstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// Request is one question to the Hugging Face Hub or to Google Cloud Storage. It holds no address and no secret, so a
// confined process can hand it to a server, which checks it and adds both.
type Request struct {
	Action Action
	// Place is a bucket, or a repository as in datasets/ORG/NAME or models/ORG/NAME.
	Place string
	// Path is a file, or the folder to list.
	Path string
	// Version is a revision or a generation.
	Version string
	// Cursor continues a listing.
	Cursor string
	// Range is the value of that header.
	Range string
}

// Action is what a Request asks for.
type Action string

// The actions. Only the Hub has revisions.
const (
	Describe Action = "describe"
	Read     Action = "read"
	List     Action = "list"
	Revision Action = "revision"
)

// Service answers Requests. Each call is one attempt, and a reply of any status is no error.
type Service interface {
	Send(context.Context, Request) (*http.Response, error)
}

// ReplyHeaders are those of a Service's reply that a Store reads. None holds a secret.
var ReplyHeaders = []string{
	"Content-Range", "Etag", "Retry-After", headerRateLimit,
	headerCommit, headerLinkedTag, headerSize, headerErrorCode, headerCursor, headerGeneration,
}

func (r Request) address(scheme string) *url.URL {
	query := url.Values{
		"action": {string(r.Action)}, "place": {r.Place}, "path": {r.Path}, "version": {r.Version}, "cursor": {r.Cursor}, "range": {r.Range},
	}
	return &url.URL{Scheme: scheme, Path: "/", RawQuery: query.Encode()}
}

// ParseRequest reads the URL of a relayed Request. It refuses one whose parts could lead out of its Place.
func ParseRequest(u *url.URL) (Request, bool) {
	q := u.Query()
	r := Request{Action(q.Get("action")), q.Get("place"), q.Get("path"), q.Get("version"), q.Get("cursor"), q.Get("range")}
	ok := roots.IsPlain(r.Path) && roots.IsPlain(r.Version)
	if u.Scheme == "hf" {
		return r, ok && repositoryForm.MatchString(r.Place) && r.Version != "" && r.Version != "."
	}
	return r, ok && bucketForm.MatchString(r.Place) && (r.Action == List || strings.Trim(r.Path, "/.") != "")
}

// send makes one attempt, and takes a reply that says to come back later for an error.
func send(ctx context.Context, s Service, r Request) (*http.Response, error) {
	response, err := s.Send(ctx, r)
	if err != nil {
		return nil, err
	}
	return response, checkBusy(response)
}

func byteRange(offset, n int64) string { return fmt.Sprintf("bytes=%d-%d", offset, offset+n-1) }

// decodeReply reads and closes a reply in JSON. One that was cut may be asked for again.
func decodeReply(response *http.Response, into any) error {
	const largest = 64 << 20
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, largest))
	if err != nil {
		return err
	}
	if json.Unmarshal(data, into) != nil {
		return refusal(errors.New("the server's reply is not the JSON that its API gives; check the endpoint and any proxy"))
	}
	return nil
}

// parseEndpoint takes the address of an API, which may have a path.
func parseEndpoint(text, setting string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || !isWeb(text) || u.Host == "" || u.RawQuery != "" {
		return nil, fmt.Errorf("%s is %q, but must be like https://host:port", setting, Redact(text))
	}
	return u, nil
}

// newBearerClient sends a token to the endpoint's own scheme, host and port, and to no other that a redirect leads to.
func newBearerClient(endpoint *url.URL, token func() (string, error), next http.RoundTripper) *http.Client {
	return &http.Client{Transport: bearer{endpoint, token, next}, CheckRedirect: checkRedirect}
}

type bearer struct {
	endpoint *url.URL
	token    func() (string, error)
	next     http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !roots.SameOrigin(request.URL, b.endpoint) {
		return b.next.RoundTrip(request)
	}
	token, err := b.token()
	if err != nil {
		return nil, err
	}
	if token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return b.next.RoundTrip(request)
}
