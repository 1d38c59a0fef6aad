package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
)

// Runtime says what runs a plugin.
type Runtime string

// All but Wasm are subprocesses, with no sandbox.
const (
	Wasm    Runtime = "wasm"
	Program Runtime = "program"
	Python  Runtime = "python"
)

// Description is what a subprocess plugin said of itself when it was pushed. A module carries its own.
type Description struct {
	Runtime  Runtime
	Protocol int
	Specs    json.RawMessage
	// Dependencies are the packages that a Python plugin needs, as pip writes them.
	Dependencies []string
}

// Plugin is a published plugin.
type Plugin struct {
	Description
	About     About
	Reference string // with a range narrowed to its tag, and no digest
	Digest    string
	Platforms []string // empty if it runs anywhere
	// Files start with the module, or with what to run.
	Files []File
	// Signatures counts those by any key. SignedBy is the file of the trusted key that made one, if any.
	Signatures int
	SignedBy   string
}

// File is a part of a plugin.
type File struct {
	Name  string // its path in the plugin's folder, with slashes
	Asset string // the name by which the plugin asks for it, if it is an asset
	Path  string // where it is on this machine
	// Document is set by Pull and Inspect, for a file that is neither code nor an asset.
	Document bool
}

// Pull returns a plugin that the trust policy accepts, with all its files verified and in the store.
// It contacts no registry for a reference with a digest, if the store has all that.
func (c *Client) Pull(ctx context.Context, reference string) (*Plugin, error) {
	return c.fetch(ctx, reference, true)
}

// Inspect describes a plugin, trusted or not and for whatever platform. Only a module gets a Path.
func (c *Client) Inspect(ctx context.Context, reference string) (*Plugin, error) {
	return c.fetch(ctx, reference, false)
}

func (c *Client) fetch(ctx context.Context, reference string, toRun bool) (_ *Plugin, err error) {
	v, err := c.visit(reference)
	if err != nil {
		return nil, err
	}
	defer v.end(&err)
	p, m, chosen, err := v.find(ctx, toRun)
	if err != nil {
		return nil, err
	}
	if err := v.checkTrust(ctx, p, m.Config.MediaType == artifact.NativeConfig, toRun); err != nil {
		return nil, err
	}
	if p.Description, err = v.describe(ctx, m.Config); err != nil {
		return nil, err
	}
	for _, layer := range m.Layers {
		file := File{Name: artifact.Name(layer)}
		if layer.MediaType == artifact.AssetLayer {
			file.Asset = layer.Annotations[artifact.AssetName]
			file.Document = file.Asset == ""
		}
		if toRun && p.Runtime != Wasm {
			file.Path, err = v.unpack(ctx, chosen, layer)
		} else if toRun || layer.MediaType == artifact.WasmLayer {
			file.Path, err = v.blob(ctx, layer)
		}
		if err != nil {
			return nil, err
		}
		p.Files = append(p.Files, file)
	}
	return p, nil
}

// find resolves the visit's reference, and returns the checked manifest for this machine with its digest.
func (v *visit) find(ctx context.Context, toRun bool) (p *Plugin, m artifact.Manifest, chosen digest.Digest, err error) {
	root, err := v.resolve(ctx)
	if err != nil {
		return nil, m, "", err
	}
	named := v.ref
	named.Digest = ""
	p = &Plugin{Reference: named.String(), Digest: root.String()}
	if m, chosen, err = v.choose(ctx, p, root, toRun); err == nil {
		err = m.Check(v.config.MaxSize)
	}
	return p, m, chosen, err
}

// choose follows an index to the manifest for this machine, and notes the platforms and the About in p.
func (v *visit) choose(ctx context.Context, p *Plugin, root digest.Digest, toRun bool) (artifact.Manifest, digest.Digest, error) {
	m, err := v.manifest(ctx, root)
	p.About = readAbout(m.Annotations)
	if err != nil || len(m.Manifests) == 0 {
		return m, root, err
	}
	const here = runtime.GOOS + "/" + runtime.GOARCH
	for _, entry := range m.Manifests {
		if platform := artifact.Platform(entry); platform != "" {
			p.Platforms = append(p.Platforms, platform)
		}
	}
	i := slices.IndexFunc(m.Manifests, func(entry oci.Descriptor) bool { return slices.Contains([]string{here, ""}, artifact.Platform(entry)) })
	if i < 0 && toRun {
		return m, root, fmt.Errorf("it is built for %s, and this machine is %s; its author can add that with `plugin push --platform`",
			strings.Join(p.Platforms, ", "), here)
	}
	chosen := m.Manifests[max(i, 0)].Digest
	m, err = v.manifest(ctx, chosen)
	return m, chosen, err
}

func (v *visit) describe(ctx context.Context, config oci.Descriptor) (Description, error) {
	if config.MediaType == artifact.WasmConfig {
		return Description{Runtime: Wasm}, nil
	}
	data, err := v.read(ctx, config)
	if err != nil {
		return Description{}, err
	}
	var native artifact.Native
	if err := json.Unmarshal(data, &native); err != nil {
		return Description{}, fmt.Errorf("its config is malformed: %w", err)
	}
	d := Description{Runtime: Runtime(native.Runtime), Protocol: native.Protocol, Specs: native.Specs}
	if d.Runtime == Python {
		d.Dependencies = native.Dependencies
	}
	if d.Runtime != Program && d.Runtime != Python {
		return d, fmt.Errorf("it needs the runtime %q: upgrade the engine", d.Runtime)
	}
	return d, nil
}

// read returns a blob whose size the caller has checked.
func (v *visit) read(ctx context.Context, want oci.Descriptor) ([]byte, error) {
	path, err := v.blob(ctx, want)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
