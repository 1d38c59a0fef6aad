package objectstore

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// DefaultHub is the public Hub's endpoint.
const DefaultHub = "https://huggingface.co"

const (
	headerCommit, headerErrorCode = "X-Repo-Commit", "X-Error-Code"
	// These two describe a file in the reply that redirects to it.
	headerLinkedTag, headerSize = "X-Linked-Etag", "X-Linked-Size"
	// headerCursor is our own. It stands for the Link of a page, whose host is not to be trusted.
	headerCursor = "Cedar-Cursor"
)

// hubService speaks the Hub's API.
type hubService struct {
	endpoint *url.URL
	client   *http.Client
	// locations holds where files were last redirected to. The Hub limits requests, but its storage does not.
	locations memo[Request, string]
}

// NewHub returns the Service of a Hub. Token is asked for each request to the endpoint, and may give "".
func NewHub(endpoint string, token func() (string, error), transport http.RoundTripper) (Service, error) {
	u, err := parseEndpoint(endpoint, "the Hub's endpoint")
	if err != nil {
		return nil, err
	}
	client := newBearerClient(u, token, transport)
	client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
		if err := checkRedirect(next, before); err != nil {
			return err
		}
		if next.Method == http.MethodHead && next.Response.Header.Get(headerSize) != "" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &hubService{endpoint: u, client: client}, nil
}

// Send implements Service.
func (h *hubService) Send(ctx context.Context, r Request) (*http.Response, error) {
	api := h.endpoint.String() + "/api/" + r.Place
	switch r.Action {
	case Describe:
		return h.describe(ctx, r)
	case Read:
		return h.read(ctx, r)
	case Revision:
		return fetch(ctx, h.client, http.MethodGet, api+"/revision/"+url.PathEscape(r.Version)+"?expand=sha", nil)
	case List:
		return h.list(ctx, strings.TrimSuffix(api+"/tree/"+url.PathEscape(r.Version)+"/"+url.PathEscape(r.Path), "/"), r.Cursor)
	}
	return nil, permanent{errors.New("the Hub has no such request")}
}

func (h *hubService) fileAddress(r Request) string {
	path := (&url.URL{Path: "/" + r.Path}).EscapedPath()
	return h.endpoint.String() + "/" + strings.TrimPrefix(r.Place, "models/") + "/resolve/" + url.PathEscape(r.Version) + path
}

func locationKey(r Request) Request { return Request{Place: r.Place, Version: r.Version, Path: r.Path} }

// describe gives one reply with all that the Hub said of a file on the way to it.
func (h *hubService) describe(ctx context.Context, r Request) (*http.Response, error) {
	response, err := fetch(ctx, h.client, http.MethodHead, h.fileAddress(r), nil)
	if err != nil {
		return nil, err
	}
	for hop := response.Request.Response; hop != nil; hop = hop.Request.Response {
		for _, name := range []string{headerCommit, headerLinkedTag} {
			if value := hop.Header.Get(name); value != "" {
				response.Header.Set(name, value)
			}
		}
	}
	if location, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		r.Version = cmp.Or(response.Header.Get(headerCommit), r.Version)
		h.locations.set(locationKey(r), location.String())
		response.StatusCode = http.StatusOK
	}
	response.Header.Set(headerSize, cmp.Or(response.Header.Get(headerSize), strconv.FormatInt(response.ContentLength, 10)))
	return response, nil
}

func (h *hubService) read(ctx context.Context, r Request) (*http.Response, error) {
	header := http.Header{"Range": {r.Range}}
	if location, _ := h.locations.get(locationKey(r)); location != "" {
		response, err := fetch(ctx, h.client, http.MethodGet, location, header)
		if err == nil && response.StatusCode/100 == 2 {
			return response, nil
		}
		h.locations.set(locationKey(r), "")
		if err != nil || response.StatusCode/100 == 5 || response.StatusCode == http.StatusTooManyRequests {
			return response, err
		}
		_ = response.Body.Close() // Its signature has expired.
	}
	response, err := fetch(ctx, h.client, http.MethodGet, h.fileAddress(r), header)
	if err == nil && response.StatusCode/100 == 2 && response.Request.Response != nil {
		h.locations.set(locationKey(r), response.Request.URL.String())
	} else if err == nil && response.StatusCode == http.StatusNotFound && !roots.SameOrigin(response.Request.URL, h.endpoint) {
		response.StatusCode = http.StatusBadGateway // The Hub has just said that the file exists.
	}
	return response, err
}

var nextLink = regexp.MustCompile(`<[^>?]*\?([^>]*)>\s*;\s*rel="?next\b`)

func (h *hubService) list(ctx context.Context, address, cursor string) (*http.Response, error) {
	query, _ := url.ParseQuery(cursor) // What is malformed is left out.
	query.Set("recursive", "true")
	query.Set("expand", "false")
	response, err := fetch(ctx, h.client, http.MethodGet, address+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response.Header.Del(headerCursor)
	if next := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ",")); next != nil {
		response.Header.Set(headerCursor, next[1])
	}
	return response, nil
}
