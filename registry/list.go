package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cedar-engine/cedar-engine/registry/internal/layout"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
)

// List returns a reference for each tag of a repository, or else of all repositories under a prefix.
// The empty prefix is the local registry. A malformed one gives fs.ErrInvalid.
func (c *Client) List(ctx context.Context, prefix string) (references []string, err error) {
	v := &visit{Client: c}
	if prefix != "" {
		if v.ref, err = ref.ParsePrefix(prefix); err != nil {
			return nil, badArgument{err}
		}
	}
	defer v.end(&err)
	if v.ref.Name != "" {
		if references, err = v.references(ctx); err != nil || len(references) > 0 {
			return references, err
		}
	}
	repo, err := v.repository(ctx)
	if err != nil {
		return nil, err
	}
	if local, ok := repo.(layout.Repository); ok {
		if _, err := os.Stat(local.Dir); errors.Is(err, fs.ErrNotExist) {
			c.log.Warn(v.place + " does not exist: `plugin push` makes it, and CEDAR_REGISTRY_DIR names another")
		}
	}
	repositories, err := v.repositories(ctx)
	if err != nil {
		return nil, fmt.Errorf("found no tags there, and %w", err)
	}
	for _, r := range repositories {
		each := &visit{Client: c, ref: r}
		more, err := each.references(ctx)
		if each.end(&err); err != nil {
			return nil, err
		}
		references = append(references, more...)
	}
	if len(references) == 0 && v.ref.Name != "" {
		return nil, v.lacks("", nil)
	}
	return references, nil
}

func (v *visit) references(ctx context.Context) ([]string, error) {
	tags, err := v.tags(ctx)
	for i, tag := range tags {
		tags[i] = v.ref.Repository() + ":" + tag
	}
	return tags, err
}

// repositories lists those under the visit's prefix.
func (v *visit) repositories(ctx context.Context) (under []ref.Ref, err error) {
	repo, err := v.repository(ctx)
	if err != nil {
		return nil, err
	}
	names, err := repo.Names(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the repositories of %s (%w); a plugin's whole name needs no such list", v.place, err)
	}
	for _, name := range names {
		if r := (ref.Ref{Host: v.ref.Host, Name: name}); ref.IsName(name) && r.Under(v.ref) {
			under = append(under, r)
		}
	}
	return under, nil
}
