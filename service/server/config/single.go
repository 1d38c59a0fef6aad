package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
)

// SingleTenant is the name of the one tenant of a server that has no file.
const SingleTenant = "default"

// Single is the configuration of a server that has no file: one tenant, who reads root and has no
// quota of memory. An empty token is replaced by one that is kept for this root, so that clients
// carry on after a restart. It does no harm if root holds the state: all of that is the tenant's own.
func Single(root, token string) (*Config, string, error) {
	c, t := &Config{Version: Version, State: defaultState(root)}, new(Tenant)
	c.setDefaults()
	t.setDefaults()
	t.Roots, t.Quota.Memory, t.Quota.Pipelines = []string{root}, 0, 256
	err := t.Check(root)
	if err == nil && token == "" {
		token, err = keptToken(string(c.State))
	}
	t.Tokens, c.Tenants = []Token{{Hash: HashOf(token)}}, map[string]*Tenant{SingleTenant: t}
	return c, token, err
}

func keptToken(state string) (string, error) {
	file := filepath.Join(state, "token")
	token, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(token) == 0 {
		if token, err = []byte(newToken()), os.MkdirAll(state, 0o700); err == nil {
			err = atomicfile.WritePrivate(file, token)
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot keep the token; CEDAR_CACHE_DIR can name another folder: %w", err)
	}
	return string(token), nil
}
