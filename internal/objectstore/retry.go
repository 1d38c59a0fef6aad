package objectstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// TimeoutVariable says for how long a request that keeps failing is tried again.
const TimeoutVariable = "CEDAR_STORAGE_TIMEOUT"

const (
	defaultTimeout = 10 * time.Minute
	// firstContact replaces the timeout for a server that has never answered, whose address may be mistyped.
	firstContact             = 5 * time.Second
	firstBackoff, maxBackoff = 50 * time.Millisecond, 15 * time.Second
	stallLimit               = 30 * time.Second
	// A wait is reported once it passes noticeable, and then every reportEvery.
	noticeable, reportEvery = 2 * time.Second, time.Minute
	// afterGivingUp is how long a server's failures stay final. Read-ahead, the profiler and the executor each ask
	// again for what failed, and would each wait out the timeout.
	afterGivingUp = time.Minute
)

// permanent marks an error that another attempt would only repeat.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// refusal is a permanent error that is the store's doing, and no mistake in the pipeline or in a sample.
func refusal(err error) error { return permanent{op.Transient(err)} }

// busy is a server's reply that it is overloaded or broken for now.
type busy struct {
	status     int
	retryAfter time.Duration
}

func (b busy) Error() string { return answers(b.status) }

func answers(status int) string {
	return strings.TrimSpace(fmt.Sprintf("the server answers %d %s", status, http.StatusText(status)))
}

// checkBusy closes a reply that says to come back later, and returns that as an error.
func checkBusy(response *http.Response) error {
	switch status := response.StatusCode; {
	case status == http.StatusNotImplemented || status == http.StatusHTTPVersionNotSupported:
		return nil
	case status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout:
		return nil
	}
	_ = response.Body.Close() // The status is the error.
	reply, after := busy{status: response.StatusCode}, response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		reply.retryAfter = time.Duration(seconds) * time.Second
	} else if then, err := http.ParseTime(after); err == nil {
		reply.retryAfter = time.Until(then)
	} else if reset := spentQuota.FindStringSubmatch(response.Header.Get(headerRateLimit)); reset != nil {
		seconds, _ := strconv.Atoi(reset[1]) // It is a few digits.
		reply.retryAfter = time.Duration(seconds) * time.Second
	}
	return reply
}

// The Hub says in headerRateLimit how many requests remain, and in how many seconds there are more.
const headerRateLimit = "Ratelimit"

var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d{1,6})`)

var errStalled = fmt.Errorf("the server sent nothing for %v", stallLimit)

// retrier repeats requests, and knows how each server has behaved.
type retrier struct {
	log *slog.Logger

	mu       sync.Mutex
	servers  map[string]server // those that have answered, by host or bucket
	reported time.Time
}

type server struct{ gaveUp time.Time }

func newRetrier(log *slog.Logger) *retrier {
	return &retrier{log: cmp.Or(log, slog.New(slog.DiscardHandler)), servers: map[string]server{}}
}

// do repeats attempt, with growing pauses. An attempt calls progress when it gains something that it keeps,
// which starts the clock again and keeps it from being given up as stalled.
func (r *retrier) do(ctx context.Context, name string, attempt func(ctx context.Context, progress func()) error) error {
	since, backoff, reported := time.Now(), firstBackoff, false
	for {
		progressed, err := watch(ctx, attempt)
		if cause, ok := errors.AsType[*url.Error](err); ok {
			err = cause.Err // Its own text holds the whole URL, with any signature.
		}
		reply, isBusy := errors.AsType[busy](err)
		_, isPermanent := errors.AsType[permanent](err)
		known, hasAnswered := r.note(name, err == nil || isBusy || isPermanent || progressed || err == errStalled)
		switch {
		case err == nil && reported:
			r.log.Info("storage answers again", "path", name)
			return nil
		case err == nil:
			return nil
		case isPermanent || errors.Is(err, roots.ErrNotGranted) || ctx.Err() != nil:
			return fmt.Errorf("%s: %w", name, err)
		case isMisaddressed(err, hasAnswered):
			return op.Fatal(fmt.Errorf("%s: %w", name, err))
		case progressed:
			since, backoff = time.Now(), firstBackoff
		}
		timeout, badSetting := timeoutSetting()
		if badSetting != nil {
			return op.Fatal(badSetting)
		}
		waited := time.Since(since)
		switch {
		case !hasAnswered && waited >= min(firstContact, timeout):
			return op.Fatal(fmt.Errorf("%s: %w; check the address and the network", name, err))
		case waited+max(reply.retryAfter, 0) >= timeout || time.Since(known.gaveUp) < afterGivingUp:
			return r.giveUp(name, err, timeout)
		}
		pause := max(reply.retryAfter, min(backoff/2+rand.N(backoff/2), timeout-waited))
		backoff = min(2*backoff, maxBackoff)
		if hasAnswered && waited+pause >= noticeable && r.mayReport() {
			reported = true
			r.log.Warn("waiting for storage", "path", name, "error", err,
				"next_try_in", pause.Round(time.Second), "giving_up_in", (timeout - waited).Round(time.Second))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func timeoutSetting() (time.Duration, error) {
	text := os.Getenv(TimeoutVariable)
	if text == "" {
		return defaultTimeout, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 0 {
		return 0, fmt.Errorf("%s is %q, but must be a time such as 90s or 1h", TimeoutVariable, text)
	}
	return timeout, nil
}

// isMisaddressed is true of a failure to connect that waiting will not mend.
func isMisaddressed(err error, hasAnswered bool) bool {
	lookup, _ := errors.AsType[*net.DNSError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return isUntrusted || errors.Is(err, http.ErrSchemeMismatch) || lookup != nil && lookup.IsNotFound && !hasAnswered
}

func serverOf(name string) string {
	_, rest, _ := strings.Cut(name, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

// note records that a server has answered, if it has, and returns what is known of it.
func (r *retrier) note(name string, answered bool) (s server, hasAnswered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, hasAnswered = r.servers[serverOf(name)]
	if answered && !hasAnswered {
		r.servers[strings.Clone(serverOf(name))] = s
	}
	return s, answered || hasAnswered
}

func (r *retrier) giveUp(name string, err error, timeout time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.servers[serverOf(name)].gaveUp) >= afterGivingUp {
		r.servers[serverOf(name)] = server{gaveUp: time.Now()}
	}
	if reply, _ := errors.AsType[busy](err); reply.retryAfter > 0 {
		err = fmt.Errorf("%w, and asks for a wait of %v", err, reply.retryAfter.Round(time.Second))
	}
	return op.Fatal(fmt.Errorf("%s: %w; giving up, since %s allows a wait of %v in all", name, err, TimeoutVariable, timeout))
}

// mayReport lets one of the many requests that wait speak for all.
func (r *retrier) mayReport() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.reported) < reportEvery {
		return false
	}
	r.reported = time.Now()
	return true
}

func watch(ctx context.Context, attempt func(context.Context, func()) error) (progressed bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer timer.Stop()
	err = attempt(ctx, func() {
		progressed = true
		timer.Reset(stallLimit)
	})
	if err != nil && context.Cause(ctx) == errStalled {
		err = errStalled
	}
	return progressed, err
}
