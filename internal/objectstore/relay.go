package objectstore

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
)

var relay atomic.Pointer[http.RoundTripper]

// Relay makes every later Store of the process hand its requests to a transport, and look for no credentials. It
// is for a process that has no network and no secrets. A request for S3 comes unsigned, with a URL like
// s3:///bucket/key. One with the scheme hf or gs is for ParseRequest. An error that is roots.ErrNotGranted is not retried.
func Relay(through http.RoundTripper) { relay.Store(&through) }

func webTransport() http.RoundTripper {
	if through := relay.Load(); through != nil {
		return *through
	}
	return newTransport()
}

func newRelayedS3(through http.RoundTripper) backend {
	return &s3{endpoint: &url.URL{Scheme: "http", Host: "relay.invalid"}, transport: markS3{through}, region: "relay", relayed: true}
}

// relayed is a Service that another process provides.
type relayed struct {
	scheme  string
	through http.RoundTripper
}

func (r relayed) Send(ctx context.Context, request Request) (*http.Response, error) {
	return r.through.RoundTrip((&http.Request{Method: http.MethodGet, URL: request.address(r.scheme), Header: http.Header{}}).WithContext(ctx))
}

type markS3 struct{ next http.RoundTripper }

func (m markS3) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host = "s3", ""
	return m.next.RoundTrip(request)
}
