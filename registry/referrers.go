package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/remote"
	"github.com/cedar-engine/cedar-engine/registry/internal/sign"
)

// maxBundles bounds the bundles that are read for one manifest, and the signatures that are taken from each.
const maxBundles = 100

// bundledSignatures reads the signatures that refer to a manifest, as cosign 3 leaves them. With an error it
// still returns those that it could read.
func (v *visit) bundledSignatures(ctx context.Context, subject digest.Digest) (signatures []sign.Signature, err error) {
	referrers, err := v.referrers(ctx, subject)
	// Under the tag, cosign gives the type of the manifest's empty config for the manifest's own.
	referrers = slices.DeleteFunc(referrers, func(d oci.Descriptor) bool {
		return !sign.IsBundle(d.ArtifactType) && d.ArtifactType != oci.MediaTypeEmptyJSON && d.ArtifactType != ""
	})
	for _, referrer := range referrers[:min(len(referrers), maxBundles)] {
		bundle, readErr := v.bundle(ctx, referrer)
		found := sign.FromBundle(bundle, subject)
		signatures, err = append(signatures, found[:min(len(found), maxBundles)]...), errors.Join(err, readErr)
	}
	return signatures, err
}

func (v *visit) referrers(ctx context.Context, subject digest.Digest) ([]oci.Descriptor, error) {
	repo, err := v.repository(ctx)
	if err != nil {
		return nil, err
	}
	var listed []oci.Descriptor
	var listErr error
	if server, ok := repo.(*remote.Repository); ok {
		listed, listErr = server.Referrers(ctx, subject)
	}
	// The tag is read in any case: it stays when a registry gains the API, and comes along with a copy.
	data, err := v.download(ctx, sign.ReferrersTag(subject))
	if errors.Is(err, errdef.ErrNotFound) {
		return listed, listErr
	} else if err != nil {
		return listed, err
	}
	index, err := artifact.Parse(data)
	return append(listed, index.Manifests...), errors.Join(listErr, err)
}

// bundle returns a referrer's bundle, or nothing if it is of another kind.
func (v *visit) bundle(ctx context.Context, referrer oci.Descriptor) ([]byte, error) {
	d, err := ref.Digest(referrer.Digest.String())
	if err != nil {
		return nil, err
	}
	m, err := v.manifest(ctx, d)
	if err != nil || len(m.Layers) == 0 || !sign.IsBundle(m.Layers[0].MediaType) || m.Layers[0].Size > maxPayload {
		return nil, err
	}
	return v.read(ctx, m.Layers[0])
}
