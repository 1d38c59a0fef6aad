package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// pin parses a name, and replaces its revision by the run's commit.
func (h *hub) pin(ctx context.Context, name string) (hubName, error) {
	n, err := parseHubName(name)
	if err != nil {
		return n, fmt.Errorf("%s: %w", name, err)
	}
	n.revision, _, err = h.resolve(ctx, n, []string{n.path}, 0)
	return n, err
}

// resolve returns the commit that the run reads of a revision, and whether the Hub has just named it as the latest.
// If the Hub cannot be reached the cache's commit serves. Patience, unless it is 0, shortens the wait before that.
func (h *hub) resolve(ctx context.Context, n hubName, likely []string, patience time.Duration) (commit string, isLatest bool, err error) {
	if commitForm.MatchString(n.revision) {
		return n.revision, false, nil
	}
	h.resolving.Lock()
	defer h.resolving.Unlock()
	if commit := h.revisions.Commit(n.branch()); commitForm.MatchString(commit) {
		return commit, false, nil
	} else if commit != "" {
		return "", false, fmt.Errorf("%s is pinned to %.80q, which is no commit", n.branch(), commit)
	}
	cached := h.cache.commit(n)
	if hubOffline() && cached == "" {
		return "", false, h.notCached(n.withPath(""))
	} else if hubOffline() {
		return h.revisions.Pin(n.branch(), cached), false, nil
	}
	asking := ctx
	if cached != "" && patience > 0 {
		var stop context.CancelFunc
		asking, stop = context.WithTimeout(ctx, patience)
		defer stop()
	}
	latest, err := h.latest(asking, n, likely)
	if err != nil && cached != "" && ctx.Err() == nil && (op.IsFatal(err) || asking.Err() != nil) {
		h.retrier.log.Warn(fmt.Sprintf("the Hub cannot be reached, so %s is read from the cache, at commit %s", n.branch(), cached), "error", err)
		h.offline.Store(n.repository, true)
		return h.revisions.Pin(n.branch(), cached), false, nil
	} else if err != nil && cached != "" && !h.relayed {
		return "", false, fmt.Errorf("%w. To read the cached commit, set %s=1", err, offlineVariable)
	} else if err != nil {
		return "", false, err
	}
	commit = h.revisions.Pin(n.branch(), latest)
	h.retrier.log.Debug(fmt.Sprintf("%s is read at commit %s", n.branch(), commit))
	return commit, commit == latest, nil
}

// latest asks first about files that are likely to exist, since the Hub allows more such requests than calls
// of its API, and since some mirrors serve only files.
func (h *hub) latest(ctx context.Context, n hubName, likely []string) (string, error) {
	for _, path := range likely {
		if path == "" || strings.Contains(path, "*") {
			continue
		}
		_, commit, err := h.head(ctx, n.withPath(path))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		} else if commit != "" {
			return commit, nil
		}
	}
	var reply struct{ SHA string }
	err := h.retrier.do(ctx, n.branch(), func(ctx context.Context, _ func()) error {
		response, err := h.ask(ctx, n.withPath("").request(Revision))
		if err == nil {
			err = decodeReply(response, &reply)
		}
		if err == nil && !commitForm.MatchString(reply.SHA) {
			return refusal(errors.New("the server names no commit; check HF_ENDPOINT and any proxy"))
		}
		return err
	})
	return reply.SHA, err
}
