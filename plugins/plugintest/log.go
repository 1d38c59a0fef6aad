package plugintest

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// mutableLog is a handler that can be silenced. The checks run each input hundreds of times, and an
// author wants to read its log once.
type mutableLog struct {
	slog.Handler
	muted *atomic.Bool
}

func newMutableLog(log *slog.Logger) mutableLog {
	if log == nil {
		return mutableLog{slog.DiscardHandler, new(atomic.Bool)}
	}
	return mutableLog{log.Handler(), new(atomic.Bool)}
}

func (l mutableLog) mute() { l.muted.Store(true) }

func (l mutableLog) Enabled(ctx context.Context, level slog.Level) bool {
	return !l.muted.Load() && l.Handler.Enabled(ctx, level)
}

func (l mutableLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return mutableLog{l.Handler.WithAttrs(attrs), l.muted}
}

func (l mutableLog) WithGroup(name string) slog.Handler {
	return mutableLog{l.Handler.WithGroup(name), l.muted}
}
