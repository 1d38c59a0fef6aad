// Package artifact lays plugins out as OCI manifests, and checks those that arrive.
//
// A Wasm plugin is a standard Wasm artifact, with a further layer for each asset. A subprocess plugin
// is an index of one manifest per platform, each with a Native config. A README or a file of cases is an
// asset with no AssetName, which every engine stores and gives to no plugin.
package artifact

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
)

// The media types. The last part of ours is the version of the layout.
const (
	WasmConfig   = "application/vnd.wasm.config.v0+json"
	WasmLayer    = "application/wasm"
	vendor       = "application/vnd.cedar-engine."
	NativeConfig = vendor + "subprocess.config.v1+json"
	CodeLayer    = vendor + "code.v1"
	AssetLayer   = vendor + "asset.v1"

	// AssetName is the annotation with the name by which a plugin asks for an asset.
	AssetName = "cedar-engine.asset"
	// Operators is the annotation with the names of a plugin's operators, with spaces between them.
	Operators = "cedar-engine.operators"

	// MaxManifest bounds manifests and configs, which are held in memory.
	MaxManifest = 4 << 20
	maxLayers   = 1000
)

// ErrForeign is for an artifact of another kind, such as a container's image.
var ErrForeign = errors.New("it is not a cedar-engine plugin")

// Native is the config of a subprocess plugin. Its first layer is the file to start.
type Native struct {
	Runtime      string          `json:"runtime"`
	Protocol     int             `json:"protocol"`
	Specs        json.RawMessage `json:"specs"`
	Dependencies []string        `json:"dependencies,omitempty"`
}

// Manifest is an image manifest, or an index if it has Manifests.
type Manifest struct {
	Config      oci.Descriptor    `json:"config"`
	Layers      []oci.Descriptor  `json:"layers"`
	Manifests   []oci.Descriptor  `json:"manifests"`
	Annotations map[string]string `json:"annotations"`
}

// Parse reads a manifest, and makes sure that its digests are safe as file names.
func Parse(data []byte) (m Manifest, err error) {
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("its manifest is malformed: %w", err)
	}
	all := slices.Concat(m.Manifests, m.Layers)
	if len(all) > maxLayers {
		return m, fmt.Errorf("it has %d layers, and the limit is %d", len(all), maxLayers)
	}
	if m.Config.MediaType != "" {
		all = append(all, m.Config)
	}
	for _, d := range all {
		if _, err := ref.Digest(d.Digest.String()); err != nil {
			return m, fmt.Errorf("its manifest is malformed: %w", err)
		} else if d.Size < 0 {
			return m, errors.New("its manifest is malformed: a size is negative")
		}
	}
	return m, nil
}

// Platform is os/architecture, or empty for an entry of an index that runs anywhere.
func Platform(entry oci.Descriptor) string {
	if entry.Platform == nil || entry.Platform.Architecture == "wasm" {
		return ""
	}
	return entry.Platform.OS + "/" + entry.Platform.Architecture
}

// Name is a layer's path in the plugin's folder. Other tools may leave a module unnamed.
func Name(layer oci.Descriptor) string {
	name := layer.Annotations[oci.AnnotationTitle]
	if name == "" && layer.MediaType == WasmLayer {
		return "plugin.wasm"
	}
	return name
}

// Check refuses what is no plugin, is too large, or would write outside its folder.
func (m Manifest) Check(maxSize int64) error {
	first := map[string]string{WasmConfig: WasmLayer, NativeConfig: CodeLayer}[m.Config.MediaType]
	if first == "" || len(m.Layers) == 0 {
		return foreign("config", m.Config.MediaType)
	}
	if m.Config.Size > MaxManifest {
		return fmt.Errorf("its config is larger than the limit of %s", humanize.IBytes(MaxManifest))
	}
	left, names := maxSize, map[string]bool{}
	for i, layer := range m.Layers {
		if fits := layer.MediaType == first; (i == 0 && !fits) || (i > 0 && layer.MediaType != AssetLayer && (!fits || first == WasmLayer)) {
			return foreign("layer", layer.MediaType)
		}
		name := Name(layer)
		if !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c == '\\' }) {
			return fmt.Errorf("its file name %q is not a path inside the plugin's folder", name)
		}
		if names[name] {
			return fmt.Errorf("it has two files named %q", name)
		}
		names[name] = true
		if left -= layer.Size; left < 0 {
			return fmt.Errorf("with %q (%s) it is larger than the limit of %s; raise max_size in registry.yaml",
				path.Base(name), humanize.IBytes(uint64(layer.Size)), humanize.IBytes(uint64(maxSize)))
		}
	}
	return nil
}

func foreign(part, mediaType string) error {
	if version := strings.TrimSuffix(mediaType, "+json"); strings.HasPrefix(version, vendor) && !strings.HasSuffix(version, ".v1") {
		return fmt.Errorf("its %s has the newer type %q: upgrade the engine", part, mediaType)
	}
	return fmt.Errorf("%w: it has a %s of the type %q; `cedar-engine plugin push` publishes one", ErrForeign, part, mediaType)
}
