package session

import (
	"context"
	"encoding/json"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/launcher"
)

// FindLayout answers the method layout from its arguments alone. They hold the client's environment, so a
// relay answers it too, and sends the server only the result.
func FindLayout(ctx context.Context, arguments json.RawMessage) (any, error) {
	return typed(func(_ context.Context, r launcher.Request) (any, error) {
		layout, err := launcher.Find(r, launcher.InPython)
		if err != nil {
			return nil, &engine.DocumentError{Err: err}
		}
		return layout, nil
	})(ctx, arguments)
}
