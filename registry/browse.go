package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
)

const (
	maxBrowsed       = 1000 // repositories under one prefix
	maxBrowsedModule = 32 << 20
	browsedAtOnce    = 8
)

// SearchPrefixes lists where the user's settings say to search. The first, "", is the local registry.
func (c *Client) SearchPrefixes() []string { return append([]string{""}, c.config.Search...) }

// Browse describes the newest release of each plugin under a prefix, trusted or not. It checks no signature.
// Files is empty, but for a module of modest size whose About does not name its operators. A plugin that
// cannot be read is logged and left out. A malformed prefix gives fs.ErrInvalid.
func (c *Client) Browse(ctx context.Context, prefix string) (_ []*Plugin, err error) {
	v := &visit{Client: c}
	if prefix != "" {
		if v.ref, err = ref.ParsePrefix(prefix); err != nil {
			return nil, badArgument{err}
		}
	}
	defer v.end(&err)
	if v.Offline && v.ref.Host != "" {
		return nil, errors.New("offline, it cannot be searched")
	}
	repositories, err := v.repositories(ctx)
	if err != nil {
		// A prefix that is a plugin's whole name needs no list.
		if v.ref.Name == "" {
			return nil, err
		}
		if tags, _ := v.tags(ctx); len(tags) == 0 {
			return nil, err
		}
		repositories = []ref.Ref{v.ref}
	}
	if len(repositories) > maxBrowsed {
		c.log.Warn(fmt.Sprintf("only the first %d of %d repositories in %s are searched: name a longer prefix", maxBrowsed, len(repositories), v.place))
		repositories = repositories[:maxBrowsed]
	}
	plugins := make([]*Plugin, len(repositories))
	var group errgroup.Group
	group.SetLimit(browsedAtOnce)
	for i, r := range repositories {
		group.Go(func() (err error) {
			plugins[i], err = (&visit{Client: c, ref: r}).newest(ctx)
			if err != nil && ctx.Err() == nil && !errors.Is(err, artifact.ErrForeign) {
				c.log.Warn("not searched: " + err.Error())
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(plugins, func(p *Plugin) bool { return p == nil }), err
}

// newest describes the repository's highest release, else its highest tag. It is nil if there is no tag.
func (v *visit) newest(ctx context.Context) (_ *Plugin, err error) {
	defer v.end(&err)
	tags, err := v.tags(ctx)
	if err != nil || len(tags) == 0 {
		return nil, err
	}
	tag, found := new(ref.Range).Best(tags)
	if !found {
		tag = tags[len(tags)-1]
	}
	v.ref.Tag = tag
	p, m, _, err := v.find(ctx, false)
	if err != nil {
		return nil, err
	}
	if p.Description, err = v.describe(ctx, m.Config); err != nil {
		return nil, err
	}
	if module := m.Layers[0]; p.Runtime == Wasm && len(p.About.Operators) == 0 && module.Size <= maxBrowsedModule {
		path, err := v.blob(ctx, module)
		if err != nil {
			return nil, err
		}
		p.Files = []File{{Name: artifact.Name(module), Path: path}}
	}
	return p, nil
}
