// Package registry publishes plugins to OCI registries, and fetches exactly the bytes that a reference
// or a lock file names. It runs no plugin. docs/reference/registry.md describes its files and references.
package registry

import (
	"cmp"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/registry/internal/config"
	"github.com/cedar-engine/cedar-engine/registry/internal/layout"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/remote"
	"github.com/cedar-engine/cedar-engine/registry/internal/sign"
)

// storeFolder has the version of the store's layout in its name.
const storeFolder = "plugins-v1"

// Client reaches registries as the user's registry.yaml and Docker configuration say. Any number of
// goroutines and processes may share its folders.
type Client struct {
	// Offline forbids contact with any server. The local registry stays open.
	Offline bool
	// KeepVersions makes Push refuse to move a tag such as 1.2.0 to other bytes.
	KeepVersions bool

	config *config.Config
	store  layout.Blobs
	log    *slog.Logger
}

// New returns a client that stores plugins under cacheDir. The log may be nil.
func New(cacheDir string, log *slog.Logger) (*Client, error) {
	store, err := filepath.Abs(filepath.Join(cacheDir, storeFolder))
	if err != nil {
		return nil, err
	}
	settings, err := config.Load()
	if err != nil {
		return nil, err
	}
	return &Client{config: settings, store: layout.Blobs(store), log: cmp.Or(log, slog.New(slog.DiscardHandler))}, nil
}

// Access is all that a restricted Client knows.
type Access struct {
	// Keys are files of public keys. If there are any, one of them must have signed a plugin.
	Keys               []string
	Username, Password string
	CA                 string
	PlainHTTP          bool
	// Hosts are those beside the registry's own that it may send a client to, for tokens or blobs.
	Hosts []string
}

// NewRestricted returns a client that pulls on behalf of someone else. It reads neither registry.yaml
// nor Docker's credentials, and refuses subprocess plugins.
func NewRestricted(cacheDir string, maxSize int64, a Access) *Client {
	host := remote.Settings{CA: a.CA, PlainHTTP: a.PlainHTTP, Grant: &remote.Grant{Username: a.Username, Password: a.Password, Hosts: a.Hosts}}
	return &Client{
		config: config.Restricted(maxSize, a.Keys, host), store: layout.Blobs(filepath.Join(cacheDir, storeFolder)),
		log: slog.New(slog.DiscardHandler),
	}
}

// Under reports whether a reference lies in a prefix such as oci://HOST/acme, by whole parts of its name.
func Under(reference, prefix string) (bool, error) {
	p, err := ref.ParsePrefix(prefix)
	if err != nil {
		return false, err
	}
	r, err := ref.Parse(reference)
	return err == nil && r.Under(p), err
}

// IsReference tells a reference, even a malformed one, from the path of a file.
func IsReference(text string) bool { return ref.Is(text) }

// GenerateKeys writes a new pair of signing keys. It replaces no file.
func GenerateKeys(privatePath, publicPath string) error {
	return sign.Generate(privatePath, publicPath)
}

// badArgument is a fault of what the caller gave, and so is fs.ErrInvalid.
type badArgument struct{ error }

func (e badArgument) Unwrap() []error { return []error{e.error, fs.ErrInvalid} }
