// Package remote talks to a registry server. None of its errors holds a secret.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// maxPages ends a list that leads in a circle.
const maxPages = 1000

// Repository is one name on one host.
type Repository struct {
	repo      *oras.Repository
	transport *http.Transport
	secrets   *secrets
}

// Open prepares to talk to a host. On loopback it finds out whether that speaks TLS.
func Open(ctx context.Context, host, name string, settings Settings) (*Repository, error) {
	settings.Timeout = cmp.Or(settings.Timeout, defaultTimeout)
	transport, err := newTransport(settings)
	if err != nil {
		return nil, err
	}
	r, address := &Repository{transport: transport, secrets: &secrets{host: host, grant: settings.Grant}}, &url.URL{Host: host}
	guarded := encrypted{transport, func(u *url.URL) bool { return settings.PlainHTTP || (isLoopback(address) && isLoopback(u)) }}
	reference, sender := registry.Reference{Registry: host, Repository: name}, withRetries(guarded)
	if settings.Grant != nil {
		sender = fenced{sender, append([]string{reference.Host()}, settings.Grant.Hosts...)}
	}
	r.repo = &oras.Repository{
		Reference: reference,
		PlainHTTP: settings.PlainHTTP || (isLoopback(address) && lacksTLS(ctx, transport, address)),
		Client: &auth.Client{
			Client: &http.Client{Transport: sender}, Header: http.Header{"User-Agent": {"cedar-engine"}},
			Cache: auth.NewCache(), Credential: r.secrets.credential,
		},
		TagListMaxPages: maxPages, ReferrerListMaxPages: maxPages,
	}
	return r, nil
}

// Close drops the connections.
func (r *Repository) Close() { r.transport.CloseIdleConnections() }

// Manifest opens the manifest with a tag or digest. oras-go does not hash a body: the caller must.
func (r *Repository) Manifest(ctx context.Context, version string) (io.ReadCloser, error) {
	_, body, err := r.repo.FetchReference(ctx, version)
	return body, r.secrets.explain(err)
}

// Blob opens a blob, which the caller verifies.
func (r *Repository) Blob(ctx context.Context, want oci.Descriptor) (io.ReadCloser, error) {
	body, err := r.repo.Blobs().Fetch(ctx, want)
	return body, r.secrets.explain(err)
}

// Tags lists the repository's tags, from all pages.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	tags, err := registry.Tags(ctx, r.repo)
	return tags, r.secrets.explain(err)
}

// Referrers lists the manifests that refer to one. A registry that has no API for that is asked for their tag.
func (r *Repository) Referrers(ctx context.Context, subject digest.Digest) (all []oci.Descriptor, err error) {
	err = r.repo.Referrers(ctx, oci.Descriptor{Digest: subject}, "", func(page []oci.Descriptor) error {
		all = append(all, page...)
		return nil
	})
	return all, r.secrets.explain(err)
}

// Names lists the host's repositories, which not every host allows.
func (r *Repository) Names(ctx context.Context) ([]string, error) {
	host := &oras.Registry{}
	host.Reference.Registry, host.PlainHTTP, host.Client = r.repo.Reference.Registry, r.repo.PlainHTTP, r.repo.Client
	var names []string
	pages := 0
	err := host.Repositories(ctx, "", func(page []string) error {
		if names, pages = append(names, page...), pages+1; pages > maxPages {
			return errdef.ErrTooManyPages
		}
		return nil
	})
	return names, r.secrets.explain(err)
}

// Push adds a blob or a manifest, and gives it the tag unless that is empty.
func (r *Repository) Push(ctx context.Context, desc oci.Descriptor, data []byte, tag string) error {
	if tag != "" {
		return r.secrets.explain(r.repo.PushReference(ctx, desc, bytes.NewReader(data), tag))
	}
	exists, err := r.repo.Exists(ctx, desc)
	if err == nil && !exists {
		err = r.repo.Push(ctx, desc, bytes.NewReader(data))
	}
	return r.secrets.explain(err)
}
