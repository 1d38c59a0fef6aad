// Package registry publishes plugins to OCI registries, and fetches exactly the bytes that a reference
// or a lock file names. It runs no plugin. docs/registry.md describes its files and references.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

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

// repository is a name on a server or in the local registry. What it lacks gives errdef.ErrNotFound.
type repository interface {
	Manifest(ctx context.Context, version string) (io.ReadCloser, error)
	Blob(ctx context.Context, want oci.Descriptor) (io.ReadCloser, error)
	Tags(ctx context.Context) ([]string, error)
	Names(ctx context.Context) ([]string, error)
	Push(ctx context.Context, desc oci.Descriptor, data []byte, tag string) error
}

var errOffline = errors.New("offline, it cannot be downloaded: run `cedar-engine lock` or `plugin pull` while online")

// visit is one task in one repository, which is opened only if the store is not enough.
type visit struct {
	*Client
	ref    ref.Ref
	opened repository
	place  string // the repository's registry, for errors
}

func (v *visit) repository(ctx context.Context) (repository, error) {
	switch {
	case v.opened != nil:
	case v.ref.Host == "":
		dir, err := localDir()
		if err != nil {
			return nil, err
		}
		v.opened, v.place = layout.Repository{Dir: dir, Name: v.ref.Name}, "the local registry "+dir
	case v.Offline:
		return nil, errOffline
	default:
		server, err := remote.Open(ctx, v.ref.Host, v.ref.Name, v.config.Host(v.ref.Host))
		if err != nil {
			return nil, err
		}
		v.opened, v.place = server, v.ref.Host
	}
	return v.opened, nil
}

// end closes the visit, and names its reference in any error.
func (v *visit) end(err *error) {
	if server, ok := v.opened.(*remote.Repository); ok {
		server.Close()
	}
	if name := v.ref.String(); *err != nil && name != "" {
		*err = fmt.Errorf("%s: %w", name, *err)
	}
}

func localDir() (string, error) {
	if dir := os.Getenv("CEDAR_REGISTRY_DIR"); dir != "" {
		return dir, nil
	}
	data := os.Getenv("XDG_DATA_HOME")
	if data == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("set CEDAR_REGISTRY_DIR to the folder of the local registry: %w", err)
		}
		data = filepath.Join(home, ".local", "share")
	}
	return filepath.Join(data, "cedar-engine", "registry"), nil
}
