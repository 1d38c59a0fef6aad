package layout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
)

// Repository is one name in a layout. All names share its index, whose entries are called NAME:TAG.
type Repository struct{ Dir, Name string }

// Manifest opens the manifest with a tag or digest.
func (r Repository) Manifest(ctx context.Context, version string) (io.ReadCloser, error) {
	if strings.Contains(version, ":") {
		return r.Blob(ctx, oci.Descriptor{Digest: digest.Digest(version)})
	}
	index, err := r.index()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(index.Manifests, r.tagged(version)); i >= 0 {
		return r.Blob(ctx, index.Manifests[i])
	}
	return nil, errdef.ErrNotFound
}

// Blob opens a blob, which the caller verifies.
func (r Repository) Blob(_ context.Context, want oci.Descriptor) (io.ReadCloser, error) {
	if _, err := ref.Digest(want.Digest.String()); err != nil {
		return nil, err
	}
	file, err := os.Open(Blobs(r.Dir).Path(want.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("blob %s: %w", want.Digest, errdef.ErrNotFound)
	}
	return file, err
}

// Tags lists the repository's tags.
func (r Repository) Tags(context.Context) (tags []string, err error) {
	index, err := r.index()
	for _, entry := range index.Manifests {
		if tag, ours := strings.CutPrefix(entry.Annotations[oci.AnnotationRefName], r.Name+":"); ours {
			tags = append(tags, tag)
		}
	}
	return tags, err
}

// Names lists all repositories in the folder.
func (r Repository) Names(context.Context) (names []string, err error) {
	index, err := r.index()
	for _, entry := range index.Manifests {
		if name, _, tagged := strings.Cut(entry.Annotations[oci.AnnotationRefName], ":"); tagged {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Push adds a blob or a manifest, and gives it the tag unless that is empty.
func (r Repository) Push(_ context.Context, desc oci.Descriptor, data []byte, tag string) error {
	if _, err := r.index(); err != nil {
		return err
	}
	blobs := Blobs(r.Dir)
	if path := blobs.Path(desc.Digest); Verify(path, desc) != nil {
		if err := blobs.Put(path, 0o666, desc, bytes.NewReader(data)); err != nil {
			return err
		}
	}
	if tag == "" {
		return nil
	}
	marker := fmt.Appendf(nil, `{"imageLayoutVersion":%q}`, oci.ImageLayoutVersion)
	if err := atomicfile.Write(filepath.Join(r.Dir, oci.ImageLayoutFile), marker); err != nil {
		return err
	}
	return atomicfile.Update(filepath.Join(r.Dir, oci.ImageIndexFile), func(old []byte) ([]byte, error) {
		index, err := r.parseIndex(old)
		if err != nil {
			return nil, err
		}
		// A manifest that loses its tag stays listed, so that no tool collects what a lock file pins.
		if i := slices.IndexFunc(index.Manifests, r.tagged(tag)); i >= 0 {
			index.Manifests[i].Annotations = nil
		}
		index.Manifests = slices.DeleteFunc(index.Manifests, func(d oci.Descriptor) bool {
			return d.Digest == desc.Digest && d.Annotations == nil
		})
		desc.Annotations = map[string]string{oci.AnnotationRefName: r.Name + ":" + tag}
		index.Manifests = append(index.Manifests, desc)
		return json.Marshal(index)
	})
}

func (r Repository) tagged(tag string) func(oci.Descriptor) bool {
	return func(d oci.Descriptor) bool { return d.Annotations[oci.AnnotationRefName] == r.Name+":"+tag }
}

func (r Repository) index() (oci.Index, error) {
	var marker oci.ImageLayout
	if data, err := os.ReadFile(filepath.Join(r.Dir, oci.ImageLayoutFile)); err == nil &&
		(json.Unmarshal(data, &marker) != nil || marker.Version != oci.ImageLayoutVersion) {
		return oci.Index{}, fmt.Errorf("%s is not an OCI layout of version %s", r.Dir, oci.ImageLayoutVersion)
	}
	data, err := os.ReadFile(filepath.Join(r.Dir, oci.ImageIndexFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return oci.Index{}, err
	}
	return r.parseIndex(data)
}

func (r Repository) parseIndex(data []byte) (oci.Index, error) {
	index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex}
	if err := json.Unmarshal(data, &index); err != nil && len(data) > 0 {
		return index, fmt.Errorf("%s is damaged: %w", filepath.Join(r.Dir, oci.ImageIndexFile), err)
	}
	return index, nil
}
