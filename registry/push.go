package registry

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/sign"
)

// Bundle is a plugin to publish.
type Bundle struct {
	Description
	// Code has the files for each os/architecture, or under "" those for all. The first is the module,
	// or what to run.
	Code   map[string][]File
	Assets []File
}

// Push publishes a bundle under a tag, signed with the private keys in the given files, and returns its
// digest. That depends on nothing but the bundle. A bad reference or key gives fs.ErrInvalid.
func (c *Client) Push(ctx context.Context, reference string, bundle Bundle, keyFiles ...string) (_ string, err error) {
	v := &visit{Client: c}
	if v.ref, err = ref.Parse(reference); err != nil {
		return "", badArgument{err}
	}
	defer v.end(&err)
	if v.ref.Tag == "" || v.ref.Digest != "" || sign.IsTag(v.ref.Tag) {
		return "", badArgument{errors.New("a push needs a plain tag, such as :1.2.0")}
	}
	keys := make([]*ecdsa.PrivateKey, len(keyFiles))
	for i, path := range keyFiles {
		if keys[i], err = sign.PrivateKey(path); err != nil {
			return "", badArgument{err}
		}
	}
	pack, err := c.pack(bundle)
	if err != nil {
		return "", err
	}
	// The tag comes last, so that nobody finds the plugin incomplete or not yet signed.
	if err := v.upload(ctx, pack, ""); err != nil {
		return "", err
	}
	root := pack[len(pack)-1]
	for _, key := range keys {
		if err := v.sign(ctx, key, root.Digest); err != nil {
			return "", err
		}
	}
	return root.Digest.String(), v.upload(ctx, artifact.Pack{root}, v.ref.Tag)
}

// upload pushes all of a pack, and gives its last manifest the tag.
func (v *visit) upload(ctx context.Context, pack artifact.Pack, tag string) error {
	repo, err := v.repository(ctx)
	if err != nil {
		return err
	}
	last := len(pack) - 1
	for _, blob := range pack[:last] {
		if err := repo.Push(ctx, blob.Descriptor, blob.Data, ""); err != nil {
			return err
		}
	}
	return repo.Push(ctx, pack[last].Descriptor, pack[last].Data, tag)
}

func (c *Client) pack(b Bundle) (pack artifact.Pack, err error) {
	if len(b.Code) == 0 || (b.Runtime == Wasm && len(b.Code) > 1) {
		return nil, errors.New("a plugin is one module, or has code for one platform or more")
	}
	sorted := slices.SortedFunc(slices.Values(b.Assets), func(x, y File) int { return strings.Compare(x.Asset, y.Asset) })
	assets, err := c.addFiles(&pack, artifact.AssetLayer, sorted)
	if err != nil {
		return nil, err
	}
	configType, codeType := artifact.NativeConfig, artifact.CodeLayer
	if b.Runtime == Wasm {
		configType, codeType = artifact.WasmConfig, artifact.WasmLayer
	}
	var manifests []oci.Descriptor
	for _, platform := range slices.Sorted(maps.Keys(b.Code)) {
		layers, err := c.addFiles(&pack, codeType, b.Code[platform])
		if err != nil {
			return nil, err
		}
		layers = append(layers, assets...)
		if err := (artifact.Manifest{Config: oci.Descriptor{MediaType: configType}, Layers: layers}).Check(c.config.MaxSize); err != nil {
			return nil, err
		}
		if b.Runtime == Wasm {
			_, err = pack.Wasm(layers)
			return pack, err
		}
		entry, err := pack.Manifest(configType, artifact.Native{Runtime: string(b.Runtime), Protocol: b.Protocol, Specs: b.Specs}, layers)
		if err != nil {
			return nil, err
		}
		if system, architecture, _ := strings.Cut(platform, "/"); platform != "" {
			entry.Platform = &oci.Platform{OS: system, Architecture: architecture}
		}
		manifests = append(manifests, entry)
	}
	_, err = pack.Index(manifests)
	return pack, err
}

func (c *Client) addFiles(pack *artifact.Pack, mediaType string, files []File) (layers []oci.Descriptor, err error) {
	for _, file := range files {
		if info, err := os.Stat(file.Path); err == nil && info.Size() > c.config.MaxSize {
			return nil, fmt.Errorf("%s is larger than the limit of %s; raise max_size in registry.yaml", file.Path, humanize.IBytes(uint64(c.config.MaxSize)))
		}
		data, err := os.ReadFile(file.Path)
		if err != nil {
			return nil, err
		}
		annotations := map[string]string{oci.AnnotationTitle: file.Name}
		if file.Asset != "" {
			annotations[artifact.AssetName] = file.Asset
		}
		layers = append(layers, pack.Add(mediaType, data, annotations))
	}
	return layers, nil
}
