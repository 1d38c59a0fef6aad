// Package client runs a pipeline on a shared server, for the command line and for Python. It uploads the
// plugins, reads ahead, runs the steps that belong in the client, and resumes exactly when a job is lost.
package client

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/service/link"
)

const defaultPatience = 2 * time.Minute

// Config says how to reach a server.
type Config struct {
	Address string
	Keys    link.Client
	// Patience is how long to try to reach a server that was lost.
	Patience time.Duration
	// Frames keeps the file for batches from the server.
	Frames bool
	Log    *slog.Logger
}

// ConfigFromEnv reads CEDAR_TOKEN, CEDAR_CA, CEDAR_RECONNECT and CEDAR_SHARED_MEMORY.
func ConfigFromEnv(address string, log *slog.Logger) (c Config, err error) {
	c = Config{Address: address, Log: log, Keys: link.Client{Token: strings.TrimSpace(os.Getenv("CEDAR_TOKEN")), CA: os.Getenv("CEDAR_CA")}}
	if c.Keys.Token == "" {
		return c, fmt.Errorf("the server %s needs a token: set CEDAR_TOKEN to the one that its operator gave you", address)
	}
	patience := cmp.Or(os.Getenv("CEDAR_RECONNECT"), defaultPatience.String())
	if c.Patience, err = time.ParseDuration(patience); err != nil || c.Patience < 0 {
		return c, usage("CEDAR_RECONNECT is %q, but must be a time such as 30s or 10m", patience)
	}
	share := cmp.Or(os.Getenv("CEDAR_SHARED_MEMORY"), "1")
	shared, err := strconv.ParseBool(share)
	if c.Frames = !shared; err != nil {
		return c, usage("CEDAR_SHARED_MEMORY is %q, but must be 0 or 1", share)
	}
	return c, nil
}

func usage(format string, args ...any) error { return pipeline.Pos{}.Errorf(format, args...) }
