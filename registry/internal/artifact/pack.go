package artifact

import (
	"encoding/json"

	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// Blob is content with its descriptor.
type Blob struct {
	oci.Descriptor
	Data []byte
}

// Pack lists blobs and manifests, each after all that it refers to. Nothing in it depends on the time,
// so the same files always get the same digest.
type Pack []Blob

// Add appends a blob. Its annotations stand in the descriptor that it returns.
func (p *Pack) Add(mediaType string, data []byte, annotations map[string]string) oci.Descriptor {
	desc := content.NewDescriptorFromBytes(mediaType, data)
	*p = append(*p, Blob{desc, data})
	desc.Annotations = annotations
	return desc
}

func (p *Pack) addJSON(mediaType string, value any) (oci.Descriptor, error) {
	data, err := json.Marshal(value)
	return p.Add(mediaType, data, nil), err
}

// Manifest appends a config, and a manifest of it and the layers.
func (p *Pack) Manifest(configType string, config any, layers []oci.Descriptor, annotations map[string]string) (oci.Descriptor, error) {
	desc, err := p.addJSON(configType, config)
	if err != nil {
		return desc, err
	}
	return p.addJSON(oci.MediaTypeImageManifest, oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest, Config: desc, Layers: layers,
		Annotations: annotations,
	})
}

// Wasm appends the manifest of a module and its assets.
func (p *Pack) Wasm(layers []oci.Descriptor, annotations map[string]string) (oci.Descriptor, error) {
	return p.Manifest(WasmConfig, map[string]any{
		"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip1", "layerDigests": Digests(layers),
	}, layers, annotations)
}

// Index appends an index of manifests.
func (p *Pack) Index(manifests []oci.Descriptor, annotations map[string]string) (oci.Descriptor, error) {
	return p.addJSON(oci.MediaTypeImageIndex, oci.Index{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: manifests, Annotations: annotations,
	})
}

// Digests lists layers as a config does.
func Digests(layers []oci.Descriptor) (digests []string) {
	for _, layer := range layers {
		digests = append(digests, layer.Digest.String())
	}
	return digests
}
