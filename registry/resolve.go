package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/errdef"

	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/sign"
)

// resolve finds the digest that the visit's reference means now, and narrows a range to its tag.
func (v *visit) resolve(ctx context.Context) (digest.Digest, error) {
	if v.ref.Digest != "" {
		return v.ref.Digest, v.checkOwner(ctx)
	}
	if v.Offline && v.ref.Host != "" {
		return "", errors.New("no lock file pins it, and offline its tag cannot be resolved: run `cedar-engine lock` on the pipeline while online")
	}
	if v.ref.Range != nil {
		tags, err := v.tags(ctx)
		if err != nil {
			return "", err
		}
		tag, found := v.ref.Range.Best(tags)
		if !found {
			return "", v.lacks("no release in that range", tags)
		}
		v.ref.Range, v.ref.Tag = nil, tag
	}
	data, err := v.download(ctx, v.ref.Tag)
	if errors.Is(err, errdef.ErrNotFound) {
		tags, _ := v.tags(ctx) // They only improve the message.
		return "", v.lacks("no such tag", tags)
	} else if err != nil {
		return "", err
	}
	return digest.FromBytes(data), v.keep(data)
}

// checkOwner keeps a tenant from reading any plugin of the local registry by its digest, since all names
// there share their blobs. A server's registry makes that check itself.
func (v *visit) checkOwner(ctx context.Context) error {
	if !v.config.ForTenant || v.ref.Host != "" {
		return nil
	}
	tags, err := v.tags(ctx)
	if err != nil {
		return err
	}
	for _, tag := range tags {
		if data, err := v.download(ctx, tag); err == nil && digest.FromBytes(data) == v.ref.Digest {
			return nil
		}
	}
	return errors.New("no tag of that name has this digest; push it under one, or run `cedar-engine lock --update`")
}

func (v *visit) lacks(what string, tags []string) error {
	if len(tags) == 0 {
		return fmt.Errorf("%s has no plugin named %s", v.place, v.ref.Name)
	}
	return fmt.Errorf("%s has %s; its highest tags are %s", v.place, what, strings.Join(tags[max(0, len(tags)-8):], ", "))
}

// tags lists those of plugins, in rising order.
func (v *visit) tags(ctx context.Context) ([]string, error) {
	repo, err := v.repository(ctx)
	if err != nil {
		return nil, err
	}
	tags, err := repo.Tags(ctx)
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, nil
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return sign.IsTag(tag) || !ref.IsTag(tag) })
	slices.SortFunc(tags, ref.CompareTags)
	return tags, err
}
