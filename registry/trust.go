package registry

import (
	"context"
	"crypto/ecdsa"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/registry/internal/artifact"
	"github.com/cedar-engine/cedar-engine/registry/internal/sign"
)

const maxPayload = 64 << 10

// checkTrust notes p's signatures, and applies the policy if asked to enforce it. The store keeps
// signatures and never verdicts, so a key that leaves the policy stops counting at once.
func (v *visit) checkTrust(ctx context.Context, p *Plugin, native, enforce bool) error {
	if native && v.config.ForTenant {
		return errors.New("it is a subprocess plugin, and a server takes only Wasm from a registry; its operator can install the plugin")
	}
	subject, keys := digest.Digest(p.Digest), v.config.Keys(v.ref)
	if err := v.findSigner(p, keys); err != nil {
		return err
	}
	needed := enforce && len(keys) > 0
	// While the registry is in use anyway they are fetched too, for a policy that comes later.
	if p.SignedBy == "" && (needed || v.opened != nil) {
		fetchErr := v.storeSignatures(ctx, subject)
		if err := v.findSigner(p, keys); err != nil {
			return err
		}
		if fetchErr != nil && needed && p.SignedBy == "" {
			return fmt.Errorf("the store has no trusted signature for it; %w", fetchErr)
		}
	}
	switch {
	case !enforce || p.SignedBy != "":
		return nil
	case needed && p.Signatures == 0:
		return fmt.Errorf("it is not signed, and %s requires a signature by %s; its author can push it with --key",
			v.config.Path, strings.Join(keys, " or "))
	case needed:
		return fmt.Errorf("it is signed, but not by a key that %s trusts for it: %s", v.config.Path, strings.Join(keys, ", "))
	case native && !slices.Contains(v.config.Allow, subject):
		return fmt.Errorf("it is a subprocess plugin, which would run with all your rights. In %s, "+
			"put its author's key under `trust`, or add `allow: [%s]`", v.config.Path, subject)
	}
	return nil
}

func (v *visit) signatureDir(subject digest.Digest) string {
	return filepath.Join(string(v.store), "signatures", subject.Encoded())
}

// findSigner checks the stored signatures. A damaged one counts as none.
func (v *visit) findSigner(p *Plugin, keys []string) error {
	subject := digest.Digest(p.Digest)
	var signatures []sign.Signature
	entries, _ := os.ReadDir(v.signatureDir(subject))
	for _, entry := range entries {
		var s sign.Signature
		if data, err := os.ReadFile(filepath.Join(v.signatureDir(subject), entry.Name())); err == nil && json.Unmarshal(data, &s) == nil {
			signatures = append(signatures, s)
		}
	}
	p.Signatures = len(signatures)
	for _, path := range keys {
		key, err := sign.PublicKey(path)
		if err != nil {
			return err
		}
		if signedBy(signatures, key, subject) {
			p.SignedBy = path
		}
	}
	return nil
}

func signedBy(signatures []sign.Signature, key *ecdsa.PublicKey, subject digest.Digest) bool {
	return slices.ContainsFunc(signatures, func(s sign.Signature) bool { return s.Verify(key, subject) })
}

func (v *visit) storeSignatures(ctx context.Context, subject digest.Digest) error {
	_, tagged, err := v.signatures(ctx, subject)
	if err != nil {
		return err
	}
	bundled, err := v.bundledSignatures(ctx, subject)
	for _, s := range append(tagged, bundled...) {
		data, _ := json.Marshal(s) // Bytes and a string always encode.
		err = errors.Join(err, atomicfile.Write(filepath.Join(v.signatureDir(subject), digest.FromBytes(data).Encoded()), data))
	}
	return err
}

// signatures asks the registry for all layers under a manifest's signature tag, and reads those it knows.
func (v *visit) signatures(ctx context.Context, subject digest.Digest) (layers []oci.Descriptor, signatures []sign.Signature, err error) {
	data, err := v.download(ctx, sign.Tag(subject))
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	m, err := artifact.Parse(data)
	if err != nil {
		return nil, nil, err
	}
	for _, layer := range m.Layers {
		if layer.MediaType == sign.PayloadType && layer.Size <= maxPayload {
			payload, err := v.read(ctx, layer)
			if err != nil {
				return nil, nil, err
			}
			signatures = append(signatures, sign.FromLayer(layer, payload))
		}
	}
	return m.Layers, signatures, nil
}

// sign adds a signature to those that a manifest has, unless the key has signed it already.
func (v *visit) sign(ctx context.Context, key *ecdsa.PrivateKey, subject digest.Digest) error {
	layers, signatures, err := v.signatures(ctx, subject)
	if err != nil || signedBy(signatures, &key.PublicKey, subject) {
		return err
	}
	s, err := sign.New(key, strings.TrimPrefix(v.ref.Host+"/"+v.ref.Name, "/"), subject)
	if err != nil {
		return err
	}
	var pack artifact.Pack
	pack.Add(sign.PayloadType, s.Payload, nil)
	layers = append(layers, s.Layer())
	config := map[string]any{"architecture": "", "os": "", "rootfs": map[string]any{"type": "layers", "diff_ids": artifact.Digests(layers)}}
	if _, err := pack.Manifest(oci.MediaTypeImageConfig, config, layers, nil); err != nil {
		return err
	}
	return v.upload(ctx, pack, sign.Tag(subject))
}
