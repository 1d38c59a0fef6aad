package sign

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// Our signatures are laid out as cosign 2's are: the layers of one manifest, whose tag comes from the digest
// that they sign. That needs no referrers API, which many registries lack.
const (
	PayloadType = "application/vnd.dev.cosign.simplesigning.v1+json"
	annotation  = "dev.cosignproject.cosign/signature"
	claimType   = "cosign container image signature"
)

// Signature is a claim about one digest, and its ASN.1 signature in base64.
type Signature struct {
	Payload []byte `json:"payload"`
	Value   string `json:"signature"`
	// Statement says that the payload is from a bundle.
	Statement bool `json:"statement,omitempty"`
}

type claim struct {
	Critical struct {
		Identity struct {
			Reference string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest digest.Digest `json:"docker-manifest-digest"`
		} `json:"image"`
		Type string `json:"type"`
	} `json:"critical"`
	Optional map[string]any `json:"optional"`
}

// Tag is where the signatures of a manifest are.
func Tag(subject digest.Digest) string { return ReferrersTag(subject) + ".sig" }

// ReferrersTag lists what refers to a manifest, in a registry that has no API for that.
func ReferrersTag(subject digest.Digest) string { return "sha256-" + subject.Encoded() }

// IsTag reports whether a tag is of either kind.
func IsTag(tag string) bool {
	hex, ok := strings.CutPrefix(strings.TrimSuffix(tag, ".sig"), "sha256-")
	return ok && digest.SHA256.Validate(hex) == nil
}

// New signs a manifest.
func New(key *ecdsa.PrivateKey, repository string, subject digest.Digest) (Signature, error) {
	var c claim
	c.Critical.Identity.Reference, c.Critical.Image.Digest, c.Critical.Type = repository, subject, claimType
	payload, err := json.Marshal(c)
	if err != nil {
		return Signature{}, err
	}
	sum := sha256.Sum256(payload)
	value, err := ecdsa.SignASN1(rand.Reader, key, sum[:])
	return Signature{Payload: payload, Value: base64.StdEncoding.EncodeToString(value)}, err
}

// FromLayer joins a layer's descriptor and its content.
func FromLayer(layer oci.Descriptor, payload []byte) Signature {
	return Signature{Payload: payload, Value: layer.Annotations[annotation]}
}

// Layer describes the payload, and carries the signature.
func (s Signature) Layer() oci.Descriptor {
	layer := content.NewDescriptorFromBytes(PayloadType, s.Payload)
	layer.Annotations = map[string]string{annotation: s.Value}
	return layer
}

// Verify reports whether the key signed this very manifest. The repository is not compared, so that a
// mirror's copy stays signed.
func (s Signature) Verify(key *ecdsa.PublicKey, subject digest.Digest) bool {
	value, err := base64.StdEncoding.DecodeString(s.Value)
	if err != nil {
		return false
	}
	if s.Statement {
		return states(s.Payload, subject) && ecdsa.VerifyASN1(key, hashFor(key, envelope(s.Payload)), value)
	}
	sum := sha256.Sum256(s.Payload)
	var c claim
	return ecdsa.VerifyASN1(key, sum[:], value) &&
		json.Unmarshal(s.Payload, &c) == nil && c.Critical.Type == claimType && c.Critical.Image.Digest == subject
}
