package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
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
	// addresses holds the URLs that Conceal has named. Any other name is its own URL.
	addresses map[string]string
}

func newWeb() *web {
	return &web{client: &http.Client{Transport: webTransport(), CheckRedirect: checkRedirect}}
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	const mostRedirects = 10
	next.Header.Del("Referer") // It holds the query of the URL before.
	switch {
	case len(before) > mostRedirects:
		return refusal(fmt.Errorf("the server redirects more than %d times", mostRedirects))
	case !isWeb(next.URL.String()):
		return errBadRedirect
	}
	return nil
}

var errBadRedirect = refusal(errors.New("the server redirects to something that is not a web URL"))

// fetch makes a request and follows its redirects. Its errors quote no URL, which could hold a signature.
func fetch(ctx context.Context, client *http.Client, method, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, errBadURL
	}
	request.Header.Set("Accept-Encoding", "identity")
	maps.Copy(request.Header, header)
	response, err := client.Do(request)
	if err != nil && strings.Contains(err.Error(), "failed to parse Location") {
		return nil, errBadRedirect
	} else if cause, ok := errors.AsType[*url.Error](err); ok {
		return nil, cause.Err
	}
	return response, err
}

var errBadURL = permanent{errors.New("it is not a valid URL")}

func (w *web) address(name string) (*url.URL, error) {
	u, err := url.Parse(cmp.Or(w.addresses[name], name))
	if err != nil || u.Host == "" {
		return nil, errBadURL
	}
	return u, nil
}

// request is always a GET, since a signed URL allows only the method that it was made for.
func (w *web) request(ctx context.Context, u *url.URL, offset, n int64) (*http.Response, error) {
	resp, err := fetch(ctx, w.client, http.MethodGet, u.String(), http.Header{"Range": {byteRange(offset, n)}})
	if err != nil {
		return nil, err
	}
	if err := checkBusy(resp); err != nil {
		return nil, err
	}
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		return resp, nil
	case http.StatusNotFound, http.StatusGone:
		err = permanent{fs.ErrNotExist}
	default:
		err = refusal(errors.New(answers(resp.StatusCode)))
	}
	_ = resp.Body.Close() // The status is the error.
	return nil, err
}

// thisRun stands for the version of a file whose server states none, so that no later run trusts its index or its cache.
var thisRun = rand.Uint64()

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
	u, err := w.address(name)
	if err != nil {
		return storage.Info{}, err
	}
	resp, err := w.request(ctx, u, 0, 1)
	if err != nil {
		return storage.Info{}, err
	}
	defer resp.Body.Close()
	info := describe(resp)
	info.Touched = selector(u)
	if resp.Header.Get("ETag")+resp.Header.Get("Last-Modified") == "" {
		info.Touched += thisRun
	}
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

func (w *web) get(ctx context.Context, name string, _ uint64, offset, n int64) (io.ReadCloser, uint64, error) {
	u, err := w.address(name)
	if err != nil {
		return nil, 0, err
	}
	resp, err := w.request(ctx, u, offset, n)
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
