package objectstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/roots"
)

const (
	maxAttempts  = 8
	firstBackoff = 50 * time.Millisecond
	stallLimit   = 30 * time.Second
)

// permanent marks an error that another attempt would only repeat.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// byStatus marks err as permanent, unless the server was busy or broken.
func byStatus(status int, err error) error {
	if status == 0 || status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return err
	}
	return permanent{err}
}

var errStalled = fmt.Errorf("the server sent nothing for %v", stallLimit)

// retry repeats attempt, with growing pauses. An attempt calls progress when it gains something that
// it keeps, which starts the count again and keeps it from being given up as stalled.
func retry(ctx context.Context, name string, attempt func(ctx context.Context, progress func()) error) error {
	for failures := 0; ; {
		progressed, err := watch(ctx, attempt)
		if err == nil {
			return nil
		}
		if cause, ok := errors.AsType[*url.Error](err); ok {
			err = cause.Err // Its own text holds the whole URL, with any signature.
		}
		_, isPermanent := errors.AsType[permanent](err)
		_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
		if isPermanent || isUntrusted || errors.Is(err, roots.ErrNotGranted) || ctx.Err() != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if progressed {
			failures = 0
		}
		if failures++; failures == maxAttempts {
			return fmt.Errorf("%s: giving up after %d attempts: %w", name, maxAttempts, err)
		}
		pause := firstBackoff << (failures - 1)
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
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
