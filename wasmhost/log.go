package wasmhost

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"
	"unicode"
)

// maxText is the longest message or log line that is kept.
const maxText = 4096

// levelPrinted sets what a guest prints apart from the engine's own information, which Python hides by default.
const levelPrinted = slog.LevelInfo + 2

// guestText makes a guest's text safe to print: short, valid, and with no terminal escapes.
func guestText(text []byte) string {
	suffix := ""
	if len(text) > maxText {
		text, suffix = text[:maxText], "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, string(bytes.TrimSpace(text))) + suffix
}

// guestLog is the rate-limited log of all of a plugin's instances.
type guestLog struct {
	to     *slog.Logger
	limits Limits

	mu     sync.Mutex
	second time.Time
	lines  int64 // since second
	warned bool
}

func (l *guestLog) admit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.Sub(l.second) >= time.Second {
		l.second, l.lines = now, 0
	}
	l.lines++
	if l.lines > l.limits.LogRate && !l.warned {
		l.warned = true
		l.to.Warn(l.limits.exceeded(errLogRate).Error())
	}
	return l.lines <= l.limits.LogRate
}

// recovered reports a fault that a fresh instance did not repeat.
func (l *guestLog) recovered(f *fault) {
	if l.admit() {
		l.to.Warn("a Wasm plugin failed, but not on a fresh instance: it may leak memory or keep state", "step", f.step.id, "error", f.error)
	}
}

// anySample stands for the index of a sample when the guest has not said which one it is on.
const anySample = math.MaxUint32

func (in *instance) log(level slog.Level, sample uint32, message []byte) {
	l := in.plugin.log
	isShadow := in.owner != nil && in.owner.isShadow
	if isShadow || !l.to.Enabled(in.self, level) || !l.admit() {
		return
	}
	var attrs []slog.Attr
	if in.caller != nil {
		attrs = append(attrs, slog.String("step", in.caller.stepID()))
	}
	if c, ok := in.caller.(*runCall); ok && !c.ended {
		if len(c.sent) == 1 {
			sample = 0
		}
		if int64(sample) < int64(len(c.sent)) {
			attrs = append(attrs, slog.String("key", c.sent[sample].item.Key))
		}
	}
	l.to.LogAttrs(in.self, level, guestText(message), attrs...)
}

// flushAfter has a guest that has failed log what it still holds, which may tell why it failed.
func (in *instance) flushAfter(fault error) {
	const patience = 100 * time.Millisecond
	flush := in.module.ExportedFunction(exportFlush)
	if flush == nil {
		return
	}
	in.interrupt(fault) // From here on its replies are refused.
	in.stop.Set(0)
	in.deadline.Reset(patience)
	_, _ = flush.Call(in.self)
	in.deadline.Stop()
}

// outputLog turns a WASI guest's stdout and stderr into log lines.
type outputLog struct {
	in   *instance
	line []byte
	// head is the start of this call's output. A runtime that crashes says why there.
	head []byte
}

func (o *outputLog) Write(data []byte) (int, error) {
	o.head = appendUpTo(o.head, data, maxText/4)
	for line := range bytes.Lines(data) {
		if err := o.in.interruption(); err != nil { // One call of fd_write can be made very long.
			return 0, err
		}
		o.line = appendUpTo(o.line, line, maxText+1)
		if line[len(line)-1] == '\n' {
			o.flush()
		}
	}
	return len(data), nil
}

func (o *outputLog) flush() {
	if len(o.line) > 0 {
		o.in.log(levelPrinted, anySample, o.line)
		o.line = o.line[:0]
	}
}

func appendUpTo(dst, data []byte, limit int) []byte {
	return append(dst, data[:min(len(data), limit-len(dst))]...)
}
