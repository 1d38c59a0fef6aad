package objectstore

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// outage is a server in memory, so that the clock can be a fake one. Its objects hold "content".
type outage struct {
	// fail answers in its place, unless it returns neither a status nor an error.
	fail func(since time.Duration, header http.Header) (status int, err error)

	start    time.Time
	mu       sync.Mutex
	requests []time.Duration
	log      bytes.Buffer
}

func (o *outage) RoundTrip(r *http.Request) (*http.Response, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.requests = append(o.requests, time.Since(o.start))
	w := httptest.NewRecorder()
	switch status, err := o.fail(time.Since(o.start), w.Header()); {
	case err != nil:
		return nil, err
	case status != 0:
		w.WriteHeader(status)
	case r.URL.Query().Has("list-type"):
		_, _ = w.WriteString("<ListBucketResult><Contents><Key>folder/a</Key></Contents></ListBucketResult>")
	default:
		http.ServeContent(w, r, "", time.Unix(1, 0), strings.NewReader("content"))
	}
	return w.Result(), nil
}

// eachProtocol gives test a way to open and read an object of a server that fails so.
func eachProtocol(t *testing.T, fail func(time.Duration, http.Header) (int, error), test func(t *testing.T, o *outage, read func() error)) {
	t.Setenv(TimeoutVariable, "")
	for _, name := range []string{"https://data.test/a", "s3://data/a", "s3://data/folder/"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &outage{fail: fail, start: time.Now()}
				s := New(op.Env{Log: slog.New(slog.NewTextHandler(&o.log, nil))})
				s.web.client.Transport = o
				bucket := &s3{endpoint: &url.URL{Scheme: "https", Host: "data.test"}, transport: o, region: "here"}
				s.s3 = func() (backend, error) { return bucket, nil }
				test(t, o, func() error { return readContent(t.Context(), s, name) })
			})
		})
	}
}

func readContent(ctx context.Context, s *Store, name string) error {
	if info, err := s.Stat(ctx, name); err != nil || info.IsFolder {
		return err
	}
	f, err := s.Open(ctx, name)
	if err != nil {
		return err
	}
	got := make([]byte, f.Info().Size)
	if err := f.ReadAt(ctx, got, 0); err != nil || string(got) == "content" {
		return err
	}
	return errors.New("the content is wrong")
}

// secondsSince leaves out the short pause that minio makes after a failure.
func secondsSince(start time.Time) time.Duration { return time.Since(start).Truncate(time.Second) }

func TestRetryAfterIsHeeded(t *testing.T) {
	for _, asDate := range []bool{false, true} {
		throttle := func(since time.Duration, h http.Header) (int, error) {
			if since >= 40*time.Second {
				return 0, nil
			}
			if h.Set("Retry-After", "40"); asDate {
				h.Set("Retry-After", time.Now().Add(40*time.Second).UTC().Format(http.TimeFormat))
			}
			return http.StatusTooManyRequests, nil
		}
		eachProtocol(t, throttle, func(t *testing.T, o *outage, read func() error) {
			if err := read(); err != nil || o.requests[1].Truncate(time.Second) != 40*time.Second {
				t.Errorf("%v, with requests at %v", err, o.requests)
			}
			if log := o.log.String(); !strings.Contains(log, "429") || !strings.Contains(log, "next_try_in=40s") {
				t.Errorf("the log is %q", log)
			}
		})
	}
}

func TestAnOutageIsWaitedOutAndReportedOnceAMinute(t *testing.T) {
	down := func(since time.Duration, _ http.Header) (int, error) {
		switch {
		case since < time.Minute:
			return http.StatusServiceUnavailable, nil
		case since < 150*time.Second:
			return 0, &net.DNSError{Err: "no such host", IsNotFound: true}
		}
		return 0, nil
	}
	eachProtocol(t, down, func(t *testing.T, o *outage, read func() error) {
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				if err := read(); err != nil {
					t.Error(err)
				}
			})
		}
		readers.Wait()
		if took, n := time.Since(o.start), strings.Count(o.log.String(), "waiting for storage"); took > 150*time.Second+maxBackoff || n != 3 {
			t.Errorf("it took %v, with %d reports", took, n)
		}
	})
}

func TestTheTimeoutIsSpentOnlyOnce(t *testing.T) {
	down := func(time.Duration, http.Header) (int, error) { return http.StatusServiceUnavailable, nil }
	eachProtocol(t, down, func(t *testing.T, o *outage, read func() error) {
		for range 3 {
			if err := read(); !op.IsFatal(err) || !strings.Contains(err.Error(), TimeoutVariable) || secondsSince(o.start) != 10*time.Minute {
				t.Errorf("after %v: %v", time.Since(o.start), err)
			}
		}
		time.Sleep(time.Hour)
		if start := time.Now(); read() == nil || secondsSince(start) != 10*time.Minute {
			t.Errorf("a later outage is given %v", time.Since(start))
		}
	})
}

func TestWhatWaitingCannotMendFailsSoon(t *testing.T) {
	for want, c := range map[string]struct {
		status int
		err    error
		within time.Duration
	}{
		"no such host":       {err: &net.DNSError{Err: "no such host", IsNotFound: true}},
		"connection refused": {err: syscall.ECONNREFUSED, within: 3 * firstContact},
		"":                   {status: http.StatusForbidden},
		"a wait of 1h0m0s":   {status: http.StatusTooManyRequests},
	} {
		fail := func(_ time.Duration, h http.Header) (int, error) {
			h.Set("Retry-After", "3600")
			return c.status, c.err
		}
		eachProtocol(t, fail, func(t *testing.T, o *outage, read func() error) {
			err := read()
			if !op.IsFatal(err) && !op.IsTransient(err) || !strings.Contains(err.Error(), want) || secondsSince(o.start) > c.within {
				t.Errorf("after %v: %v", time.Since(o.start), err)
			}
		})
	}
}
