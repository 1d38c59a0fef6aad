package server

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// refusalsPerSecond bounds what a caller with no token can write to the server's disk.
const refusalsPerSecond = 10

// largestAudit keeps a tenant that starts jobs without end from filling the disk.
const largestAudit = 256 << 20

// auditLog records who did what, in a file and in the server's own log.
type auditLog struct {
	path      string
	largest   int64
	log, both *slog.Logger
	refusals  bucket
	left      atomic.Int64 // refusals left out since the last one that was recorded

	mu     sync.Mutex
	file   *os.File
	failed bool
}

func openAudit(path string, largest int64, log *slog.Logger) (a *auditLog, err error) {
	a = &auditLog{path: path, largest: largest, log: log}
	a.both = slog.New(slog.NewMultiHandler(slog.NewJSONHandler(a, nil), log.Handler()))
	if a.file, err = a.open(); err != nil {
		return nil, fmt.Errorf("cannot open the audit log: %w", err)
	}
	return a, nil
}

func (a *auditLog) open() (*os.File, error) {
	return os.OpenFile(a.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (a *auditLog) record(event string, details ...any) { a.both.Info(event, details...) }
func (a *auditLog) alert(event string, details ...any)  { a.both.Warn(event, details...) }

func (a *auditLog) refusal(event string, details ...any) {
	if !a.refusals.take(time.Now(), refusalsPerSecond) {
		a.left.Add(1)
		return
	}
	if left := a.left.Swap(0); left > 0 {
		details = append(details, "refusals_left_out", left)
	}
	a.alert(event, details...)
}

// Write complains once for each run of failures. The records are still in the server's log.
func (a *auditLog) Write(line []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if info, err := a.file.Stat(); err == nil && info.Size() >= a.largest {
		_ = os.Rename(a.path, a.path+".1") // If it has been moved already, a new file will do.
		a.reopenLocked()
	}
	n, err := a.file.Write(line)
	if err != nil && !a.failed {
		a.log.Error("cannot write the audit log", "error", err)
	}
	a.failed = err != nil
	return n, err
}

// reopen lets the file be rotated.
func (a *auditLog) reopen() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reopenLocked()
}

func (a *auditLog) reopenLocked() {
	file, err := a.open()
	if err != nil {
		a.log.Error("cannot reopen the audit log", "error", err)
		return
	}
	a.file.Close()
	a.file = file
}

func (a *auditLog) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.file.Close()
}

// clip bounds a caller's text, and leaves in it nothing that a terminal would obey.
func clip(text string) string {
	const longest = 500
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
