package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

// Settings say how to reach a host.
type Settings struct {
	CA        string        `yaml:"ca"` // a PEM file of authorities, beside the system's
	PlainHTTP bool          `yaml:"plain_http"`
	Timeout   time.Duration `yaml:"timeout"` // how long the host may stay silent
	Grant     *Grant        `yaml:"-"`
}

// Grant is how a server reaches a host for a tenant. Docker's configuration is then not read, and no other host is
// contacted than those that it lists.
type Grant struct {
	Username, Password string
	Hosts              []string
}

const defaultTimeout = 30 * time.Second

func newTransport(s Settings) (*http.Transport, error) {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{}, DisableCompression: true}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: s.Timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return patientConn{conn, s.Timeout}, nil
	}
	if s.CA == "" {
		return t, nil
	}
	authorities, err := os.ReadFile(s.CA)
	if err != nil {
		return nil, fmt.Errorf("cannot read the registry's CA: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no PEM certificate", s.CA)
	}
	t.TLSClientConfig.RootCAs = pool
	return t, nil
}

// patientConn limits silence and not total time, so that a large layer can cross a slow link.
type patientConn struct {
	net.Conn
	limit time.Duration
}

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit))
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit))
	return c.Conn.Write(p)
}

// withRetries repeats a request after 408, 429, 5xx, a reset or a timeout. It heeds Retry-After.
func withRetries(base http.RoundTripper) http.RoundTripper {
	policy := &retry.GenericPolicy{
		Retryable: retry.DefaultPredicate, Backoff: retry.ExponentialBackoff(100*time.Millisecond, 2, 0.2),
		MaxWait: time.Minute, MaxRetry: 5,
	}
	return &retry.Transport{Base: base, Policy: func() retry.Policy { return policy }}
}

// encrypted sees every request, so that no redirect or token service leads to plain HTTP.
type encrypted struct {
	base   http.RoundTripper
	except func(*url.URL) bool
}

func (e encrypted) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !e.except(request.URL) {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, fmt.Errorf("refusing plain HTTP to %s", request.URL.Host)
	}
	return e.base.RoundTrip(request)
}

// fenced sees every request, so that no redirect or token service leads to a host that is not listed.
type fenced struct {
	base  http.RoundTripper
	hosts []string
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	if slices.ContainsFunc(f.hosts, func(host string) bool { return strings.EqualFold(host, request.URL.Host) }) {
		return f.base.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, fmt.Errorf("the registry leads to %s, which the server's operator has not listed in its `hosts`", request.URL.Host)
}

// isLoopback asks no resolver, whose answer might change.
func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || (err == nil && address.IsLoopback())
}

// lacksTLS reports whether a server answers a handshake with something else.
func lacksTLS(ctx context.Context, t *http.Transport, u *url.URL) bool {
	if u.Port() == "" {
		return false
	}
	conn, err := t.DialContext(ctx, "tcp", u.Host)
	if err != nil {
		return false
	}
	defer conn.Close()
	config := t.TLSClientConfig.Clone()
	config.ServerName = u.Hostname()
	_, plain := errors.AsType[tls.RecordHeaderError](tls.Client(conn, config).HandshakeContext(ctx))
	return plain
}
