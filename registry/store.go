package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"

	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
	"github.com/cedar-engine/cedar-engine/registry/internal/layout"
)

// The store has three parts, all named by digests. A file enters by a rename, once it is verified, so
// writers need no lock and a killed one does no harm.
//
//	blobs/sha256/HEX      manifests, configs and layers
//	signatures/HEX/HEX    the signatures of a manifest, one to a file
//	unpacked/HEX/NAME     the layers of a subprocess plugin, under their own names

// manifest returns a manifest from the store, and else puts it there.
func (v *visit) manifest(ctx context.Context, d digest.Digest) (artifact.Manifest, error) {
	data, stored := os.ReadFile(v.store.Path(d))
	if stored == nil && digest.FromBytes(data) != d {
		stored = fmt.Errorf("manifest %s: %w", d, layout.ErrChanged)
	}
	if stored != nil {
		err := v.refill(stored, func() (err error) {
			if data, err = v.download(ctx, d.String()); err != nil {
				return err
			} else if digest.FromBytes(data) != d {
				return fmt.Errorf("manifest %s: %w", d, layout.ErrChanged)
			}
			return v.keep(data)
		})
		if err != nil {
			return artifact.Manifest{}, err
		}
	}
	return artifact.Parse(data)
}

// download reads the manifest with a tag or digest from the registry.
func (v *visit) download(ctx context.Context, version string) ([]byte, error) {
	repo, err := v.repository(ctx)
	if err != nil {
		return nil, err
	}
	body, err := repo.Manifest(ctx, version)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, artifact.MaxManifest+1))
	if err != nil {
		return nil, fmt.Errorf("its manifest stopped after %d bytes: %w", len(data), err)
	} else if len(data) > artifact.MaxManifest {
		return nil, fmt.Errorf("its manifest is larger than the limit of %s", humanize.IBytes(artifact.MaxManifest))
	}
	return data, nil
}

// keep stores a manifest.
func (v *visit) keep(data []byte) error {
	desc := content.NewDescriptorFromBytes("", data)
	if path := v.store.Path(desc.Digest); layout.Verify(path, desc) != nil {
		return v.put(path, 0o666, desc, bytes.NewReader(data))
	}
	return nil
}

func (v *visit) put(path string, mode fs.FileMode, want oci.Descriptor, from io.Reader) error {
	err := v.store.Put(path, mode, want, from)
	if _, local := errors.AsType[*fs.PathError](err); local {
		return fmt.Errorf("cannot store it; CEDAR_CACHE_DIR can name another folder: %w", err)
	}
	return err
}

// blob returns the path of a blob in the store, which it has just verified or downloaded.
func (v *visit) blob(ctx context.Context, want oci.Descriptor) (string, error) {
	path := v.store.Path(want.Digest)
	stored := layout.Verify(path, want)
	if stored == nil {
		return path, nil
	}
	return path, v.refill(stored, func() error {
		repo, err := v.repository(ctx)
		if err != nil {
			return err
		}
		body, err := repo.Blob(ctx, want)
		if err != nil {
			return err
		}
		defer body.Close()
		return v.put(path, 0o666, want, body)
	})
}

// refill fetches what the store lacks or holds damaged, and says which side is at fault if that fails.
func (v *visit) refill(stored error, fetch func() error) error {
	err := fetch()
	switch {
	case errors.Is(err, layout.ErrChanged):
		err = fmt.Errorf("%w; the copy in %s was changed or damaged", err, v.place)
	case errors.Is(err, errdef.ErrNotFound):
		err = fmt.Errorf("%s does not have it, or only a part: push it again, or run `cedar-engine lock --update`", v.place)
	}
	switch damaged := errors.Is(stored, layout.ErrChanged); {
	case damaged && err == nil:
		v.log.Warn(fmt.Sprintf("replaced a damaged file in the store %s: %v", v.store, stored))
	case damaged:
		return fmt.Errorf("the store %s is damaged (%w); %w", v.store, stored, err)
	case errors.Is(err, errOffline):
		return fmt.Errorf("it is not in the store, and %w", err)
	}
	return err
}

// unpack returns the path of a layer under its own name, where a program can run and find its neighbours.
func (v *visit) unpack(ctx context.Context, manifest digest.Digest, layer oci.Descriptor) (string, error) {
	path := filepath.Join(string(v.store), "unpacked", manifest.Encoded(), artifact.Name(layer))
	if layout.Verify(path, layer) == nil {
		return path, nil
	}
	blob, err := v.blob(ctx, layer)
	if err != nil {
		return "", err
	}
	file, err := os.Open(blob)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// A child that is forked now would hold the file open for writing, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if layer.MediaType == artifact.CodeLayer {
		return path, v.put(path, 0o777, layer, file)
	}
	return path, v.put(path, 0o666, layer, file)
}
