package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/registry/internal/layout"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/remote"
)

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

func (c *Client) visit(reference string) (*visit, error) {
	r, err := ref.Parse(reference)
	return &visit{Client: c, ref: r}, err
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

// end closes the visit, and names its reference in any error, which may quote the registry.
func (v *visit) end(err *error) {
	if server, ok := v.opened.(*remote.Repository); ok {
		server.Close()
	}
	if *err != nil {
		*err = printable.Error(*err)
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
