// Package logline formats log records as single messages for people.
package logline

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"unicode"
)

// New returns a logger that passes each record at or above level to emit, as its message and then
// its attributes as key=value. Many goroutines may call emit at once.
func New(level slog.Level, emit func(slog.Level, string)) *slog.Logger {
	return slog.New(handler{level: level, emit: emit})
}

type handler struct {
	level  slog.Level
	emit   func(slog.Level, string)
	prefix string // of keys, from groups
	attrs  string
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h handler) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		h.attrs += h.format(a)
		return true
	})
	h.emit(r.Level, r.Message+h.attrs)
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		h.attrs += h.format(a)
	}
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}

func (h handler) format(a slog.Attr) string {
	value := a.Value.Resolve().String()
	if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		value = strconv.Quote(value)
	}
	return " " + h.prefix + a.Key + "=" + value
}
