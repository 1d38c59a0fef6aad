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
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/sign"
)

// ErrVersionExists is why a Client with KeepVersions refuses a push.
var ErrVersionExists = errors.New("that version is already published with other files")

// Bundle is a plugin to publish.
type Bundle struct {
	Description
	// Code has the files for each os/architecture, or under "" those for all. The first is the module,
	// or what to run.
	Code   map[string][]File
	Assets []File
	About  About
	// Documents are files for people and tools, such as the README and the cases.
	Documents []File
}

// Push publishes a bundle under a tag, signed with the private keys in the given files, and returns its
// digest. That depends on nothing but the bundle. A bad reference or key gives fs.ErrInvalid.
func (c *Client) Push(ctx context.Context, reference string, bundle Bundle, keyFiles ...string) (_ string, err error) {
	v, err := c.visit(reference)
	if err != nil {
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
	root := pack[len(pack)-1]
	// This spares a useless upload. Other errors wait, since some servers refuse to read a name that is new.
	if err := v.checkTag(ctx, root.Digest); errors.Is(err, ErrVersionExists) {
		return "", err
	}
	// The tag comes last, so that nobody finds the plugin incomplete or not yet signed.
	if err := v.upload(ctx, pack, ""); err != nil {
		return "", err
	}
	if err := v.checkTag(ctx, root.Digest); err != nil {
		return "", err
	}
	for _, key := range keys {
		if err := v.sign(ctx, key, root.Digest); err != nil {
			return "", err
		}
	}
	return root.Digest.String(), v.upload(ctx, artifact.Pack{root}, v.ref.Tag)
}

// checkTag refuses to give a version's tag to other bytes than it has.
func (v *visit) checkTag(ctx context.Context, next digest.Digest) error {
	if !v.KeepVersions || !ref.IsVersion(v.ref.Tag) {
		return nil
	}
	data, err := v.download(ctx, v.ref.Tag)
	if errors.Is(err, errdef.ErrNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot tell whether that version exists: %w", err)
	}
	if now := digest.FromBytes(data); now != next {
		return fmt.Errorf("%w, as %s", ErrVersionExists, now)
	}
	return nil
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
	assets, err := c.addFiles(&pack, artifact.AssetLayer, append(sorted, b.Documents...))
	if err != nil {
		return nil, err
	}
	for _, layer := range assets {
		if err := checkReadme(layer); err != nil {
			return nil, badArgument{err}
		}
	}
	annotations, err := b.About.annotations()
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
			_, err = pack.Wasm(layers, annotations)
			return pack, err
		}
		native := artifact.Native{Runtime: string(b.Runtime), Protocol: b.Protocol, Specs: b.Specs, Dependencies: b.Dependencies}
		entry, err := pack.Manifest(configType, native, layers, nil)
		if err != nil {
			return nil, err
		}
		if system, architecture, _ := strings.Cut(platform, "/"); platform != "" {
			entry.Platform = &oci.Platform{OS: system, Architecture: architecture}
		}
		manifests = append(manifests, entry)
	}
	_, err = pack.Index(manifests, annotations)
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
