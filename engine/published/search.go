package published

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/registry"
)

// Search returns the plugins under the prefixes whose name, description or operators contain each of the
// words in query. A registry that cannot be searched is logged, and is an error only if none can.
func Search(ctx context.Context, client *registry.Client, query string, prefixes []string, log *slog.Logger) ([]*registry.Plugin, error) {
	found, errs := make([][]*registry.Plugin, len(prefixes)), make([]error, len(prefixes))
	var browsing sync.WaitGroup
	for i, prefix := range prefixes {
		browsing.Go(func() { found[i], errs[i] = client.Browse(ctx, prefix) })
	}
	browsing.Wait()
	if err := errors.Join(errs...); !slices.Contains(errs, nil) || errors.Is(err, fs.ErrInvalid) || ctx.Err() != nil {
		return nil, err
	}
	for _, err := range errs {
		if err != nil {
			log.Warn("not searched: " + err.Error())
		}
	}
	plugins := slices.Concat(found...)
	slices.SortFunc(plugins, func(a, b *registry.Plugin) int { return strings.Compare(a.Reference, b.Reference) })
	plugins = slices.CompactFunc(plugins, func(a, b *registry.Plugin) bool { return a.Reference == b.Reference })
	for _, p := range plugins {
		if err := findOperators(p); err != nil {
			log.Warn(fmt.Sprintf("the operators of %s were not searched: %v", p.Reference, printable.Error(err)))
		}
	}
	return slices.DeleteFunc(plugins, func(p *registry.Plugin) bool { return !matches(p, query) }), nil
}

// findOperators reads the Specs of a plugin that was published with no About.
func findOperators(p *registry.Plugin) error {
	if len(p.About.Operators) > 0 {
		return nil
	}
	if p.Runtime == registry.Wasm && len(p.Files) == 0 {
		return errors.New("its manifest does not name them, and its module is too large to download for that")
	}
	specs, err := Specs(p)
	for _, spec := range specs {
		p.About.Operators = append(p.About.Operators, spec.Name)
	}
	return err
}

func matches(p *registry.Plugin, query string) bool {
	name := p.Reference
	if address, remote := strings.CutPrefix(name, "oci://"); remote {
		_, name, _ = strings.Cut(address, "/")
	}
	name, _, _ = strings.Cut(name, ":")
	text := strings.ToLower(strings.Join(append([]string{name, p.About.Summary}, p.About.Operators...), " "))
	text = joined.Replace(text)
	words := strings.Fields(joined.Replace(strings.ToLower(query)))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, stem(word)) })
}

// joined lets email find e-mail.
var joined = strings.NewReplacer("-", "", "_", "")

// stem drops an English ending, so that redaction finds redacts.
func stem(word string) string {
	const shortest = 4
	for _, ending := range []string{"ions", "ion", "ing", "ed", "es", "s"} {
		if rest, found := strings.CutSuffix(word, ending); found && len(rest) >= shortest {
			return rest
		}
	}
	return word
}
