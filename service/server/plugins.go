package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/service/wire"
)

// listPatience is how long all of a tenant's registries together may take to list their plugins.
const listPatience = 30 * time.Second

// Plugins lists what the tenant's documents may name, of all that starts with prefix.
func (c *call) Plugins(ctx context.Context, prefix string) (list wire.PluginList, err error) {
	t, err := c.tenant()
	if err != nil {
		return list, err
	}
	for _, name := range slices.Sorted(maps.Keys(t.Plugins)) {
		if strings.HasPrefix(wire.InstalledScheme+name, prefix) {
			list.References = append(list.References, wire.InstalledScheme+name)
		}
	}
	ctx, stop := context.WithTimeout(ctx, listPatience)
	defer stop()
	// A registry that has no catalog can still list the tags of a name.
	narrowest, isGranted := t.Registry(prefix + ":tag")
	for _, grant := range t.Registries {
		under := grant.Prefix
		if isGranted && grant.Prefix == narrowest.Prefix {
			under = prefix
		} else if !strings.HasPrefix(grant.Prefix, prefix) {
			continue
		}
		references, err := c.spec(t).RegistryClient(grant).List(ctx, under)
		if err != nil {
			// The cause may name the server's own files.
			c.spec(t).Log.Warn("cannot list a registry", "prefix", clip(under), "error", err)
			list.Warnings = append(list.Warnings, fmt.Sprintf("the server cannot list %s; its log says why", clip(under)))
		}
		for _, reference := range references {
			if !slices.Contains(list.References, reference) {
				list.References = append(list.References, reference)
			}
		}
	}
	return list, nil
}
