package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// web reads from a plain HTTP server.
type web struct {
	client *http.Client
	// secrets holds what Conceal took from URLs: by name, and by host for names that braces stand for.
	secrets map[string]secret
}

type secret struct {
	user  *url.Userinfo
	query string
}

func newWeb() *web {
	return &web{client: &http.Client{Transport: webTransport()}, secrets: map[string]secret{}}
}

// Conceal returns an HTTP URL less its query and password, and sends those with requests for it.
// Keys, fingerprints and messages then hold no signature. It must come before any other call.
func (s *Store) Conceal(path string) string {
	u, err := url.Parse(path)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.User == nil && u.RawQuery == "" {
		return path
	}
	name, _, _ := strings.Cut(path, "?")
	if u.User != nil {
		_, rest, _ := strings.Cut(name, "@")
		name = u.Scheme + "://" + rest
	}
	s.web.secrets[name], s.web.secrets[u.Host] = secret{u.User, u.RawQuery}, secret{u.User, u.RawQuery}
	return name
}

// For is Conceal for a Store that is in use. A URL with a query or a password gets a Store of its own,
// on the same connections, so that they go with no other request.
func (s *Store) For(path string) (*Store, string) {
	own := &Store{web: &web{client: s.web.client, secrets: map[string]secret{}}, seen: map[uint64]object{}}
	if name := own.Conceal(path); name != path {
		return own, name
	}
	return s, path
}

// request is always a GET, since a signed URL allows only the method that it was made for.
func (w *web) request(ctx context.Context, name string, offset, n int64) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, permanent{errors.New("it is not a valid URL")}
	}
	hidden, ok := w.secrets[name]
	if !ok {
		hidden = w.secrets[req.URL.Host]
	}
	req.URL.User, req.URL.RawQuery = hidden.user, hidden.query
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+n-1))
	req.Header.Set("Accept-Encoding", "identity")
	resp, err := w.client.Do(req)
	if err != nil {
		return nil, err
	}
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		return resp, nil
	case http.StatusNotFound, http.StatusGone:
		err = fs.ErrNotExist
	default:
		err = fmt.Errorf("the server answers %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	_ = resp.Body.Close() // The status is the error.
	return nil, byStatus(resp.StatusCode, err)
}

// describe works from any reply. The size is -1 where that does not state it.
func describe(resp *http.Response) storage.Info {
	size := resp.ContentLength
	switch resp.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		size = 0
	case http.StatusPartialContent:
		var err error
		_, total, _ := strings.Cut(resp.Header.Get("Content-Range"), "/")
		if size, err = strconv.ParseInt(total, 10, 64); err != nil {
			size = -1
		}
	}
	version := resp.Header.Get("ETag")
	if version == "" {
		version = resp.Header.Get("Last-Modified")
	}
	return storage.Info{Size: size, Stamp: xxhash.Sum64String(version) + uint64(size)}
}

func (w *web) stat(ctx context.Context, name string) (storage.Info, error) {
	// A server with no ranges sends a file from its start for each block, which only a small one can afford.
	const largestWithoutRanges = 64 << 20
	if strings.HasSuffix(name, "/") {
		return storage.Info{}, errNoListing
	}
	resp, err := w.request(ctx, name, 0, 1)
	if err != nil {
		return storage.Info{}, err
	}
	defer resp.Body.Close()
	info := describe(resp)
	if resp.StatusCode == http.StatusPartialContent {
		_, _ = io.CopyN(io.Discard, resp.Body, 2) // so that the connection can be used again
	} else if info.Size < 0 {
		if info.Size, err = io.CopyN(io.Discard, resp.Body, largestWithoutRanges+1); err != nil && err != io.EOF {
			return info, err
		}
	}
	if info.Size < 0 || resp.StatusCode == http.StatusOK && info.Size > largestWithoutRanges {
		return info, permanent{errors.New("the server does not answer range requests, which a file over 64 MiB needs; download it")}
	}
	return info, nil
}

func (w *web) get(ctx context.Context, name string, offset, n int64) (io.ReadCloser, uint64, error) {
	resp, err := w.request(ctx, name, offset, n)
	if err != nil {
		return nil, 0, err
	}
	if resp.StatusCode != http.StatusRequestedRangeNotSatisfiable {
		err = seek(resp.Body, resp.Header, offset)
	}
	return resp.Body, describe(resp).Stamp, err
}

// seek moves to offset in a reply, whether or not the server honoured the range. It closes the body
// if it fails.
func seek(body io.ReadCloser, header http.Header, offset int64) (err error) {
	if got := header.Get("Content-Range"); got == "" {
		_, err = io.CopyN(io.Discard, body, offset)
	} else if !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", offset)) {
		err = fmt.Errorf("the server sent the range %q, rather than one from %d", got, offset)
	}
	if err != nil {
		_ = body.Close() // The first error says more.
	}
	return err
}

var errNoListing = permanent{errors.New("a web server cannot list files; name each, or use a brace range such as shard-{000..127}.tar")}

func (w *web) list(context.Context, string, string) (page, error) { return page{}, errNoListing }
