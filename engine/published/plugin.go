// Package published joins the registry, which knows only bytes, to pipelines and to the hosts of plugins.
package published

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/registry"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

// Client returns a client of the user's store.
func Client(log *slog.Logger, offline bool) (*registry.Client, error) {
	client, err := registry.New(storage.CacheDir(), log)
	if err == nil {
		client.Offline = offline || isSet("CEDAR_OFFLINE")
	}
	return client, err
}

func isSet(variable string) bool {
	value := strings.ToLower(os.Getenv(variable))
	return value != "" && value != "0" && value != "false"
}

// Pull stores a plugin, and refuses one that this engine could not load. It runs none of its code.
func Pull(ctx context.Context, client *registry.Client, reference string) (*registry.Plugin, error) {
	p, err := client.Pull(ctx, reference)
	if err != nil {
		return nil, err
	}
	if err := check(p); err != nil {
		return nil, fmt.Errorf("%s: %w", p.Reference, printable.Error(err))
	}
	return p, nil
}

func check(p *registry.Plugin) error {
	if p.Runtime == registry.Wasm {
		module, err := os.ReadFile(p.Files[0].Path)
		if err != nil {
			return err
		}
		return wasmhost.Check(module)
	}
	if p.Protocol != pluginrpc.Version {
		return fmt.Errorf("it speaks version %d of the plugin protocol, and this engine version %d; upgrade the older one", p.Protocol, pluginrpc.Version)
	}
	return nil
}

// Command starts a subprocess plugin. It is nil for a module.
func Command(p *registry.Plugin) []string {
	switch p.Runtime {
	case registry.Program:
		return []string{p.Files[0].Path}
	case registry.Python:
		return []string{cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3"), p.Files[0].Path}
	}
	return nil
}

// Specs reads a plugin's Specs, and runs none of its code.
func Specs(p *registry.Plugin) (specs []op.Spec, err error) {
	if err := check(p); err != nil {
		return nil, err
	}
	if p.Runtime == registry.Wasm {
		module, err := os.ReadFile(p.Files[0].Path)
		if err != nil {
			return nil, err
		}
		return wasmhost.Specs(module)
	}
	if err := json.Unmarshal(p.Specs, &specs); err != nil {
		return nil, fmt.Errorf("its specs are malformed, or need a newer engine: %w", err)
	}
	for _, spec := range specs {
		if err := spec.Check(); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

// Summary says what a plugin is made of, and who vouches for it.
func Summary(p *registry.Plugin) string {
	var assets, documents []string
	for _, file := range p.Files {
		if file.Asset != "" {
			assets = append(assets, fmt.Sprintf("%q", file.Asset))
		} else if file.Document {
			documents = append(documents, file.Name)
		}
	}
	signed := "no"
	if p.SignedBy != "" {
		signed = "by " + p.SignedBy
	} else if p.Signatures > 0 {
		signed = "by no key that is trusted for it"
	}
	text := p.Reference + "\n"
	for _, row := range [][2]string{
		{"about", p.About.Summary},
		{"license", p.About.License},
		{"source", p.About.Source},
		{"digest", p.Digest},
		{"runs as", string(p.Runtime)},
		{"needs", strings.Join(p.Dependencies, ", ")},
		{"platforms", cmp.Or(strings.Join(p.Platforms, ", "), "all")},
		{"assets", cmp.Or(strings.Join(assets, ", "), "none")},
		{"documents", strings.Join(documents, ", ")},
		{"signed", signed},
	} {
		if row[1] != "" {
			text += fmt.Sprintf("  %-9s  %s\n", row[0], printable.Line(row[1], 1000))
		}
	}
	return text
}

// Export copies a pulled plugin's files to a folder, which no link that is there can lead out of.
func Export(p *registry.Plugin, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, file := range p.Files {
		data, err := os.ReadFile(file.Path)
		if err != nil {
			return err
		}
		mode := os.FileMode(0o666)
		if i == 0 && p.Runtime == registry.Program {
			mode = 0o777
		}
		if err := errors.Join(root.MkdirAll(path.Dir(file.Name), 0o777), root.WriteFile(file.Name, data, mode)); err != nil {
			return err
		}
	}
	return nil
}
