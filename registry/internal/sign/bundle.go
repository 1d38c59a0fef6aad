package sign

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// cosign 3 signs an in-toto statement about the manifest, in a DSSE envelope in a Sigstore bundle. That is the layer of
// a manifest which refers to the signed one.
const (
	bundlePrefix  = "application/vnd.dev.sigstore.bundle"
	statementType = "application/vnd.in-toto+json"
	// signPredicate tells a signature from an attestation, by which a key only says something about a plugin.
	signPredicate = "https://sigstore.dev/cosign/sign/v1"
)

// IsBundle reports whether a media type is that of a Sigstore bundle, of any version.
func IsBundle(mediaType string) bool { return strings.HasPrefix(mediaType, bundlePrefix) }

// FromBundle returns a bundle's signatures of a manifest. One that is malformed, or about anything else, has none.
func FromBundle(data []byte, subject digest.Digest) (signatures []Signature) {
	var bundle struct {
		Envelope struct {
			Payload     []byte `json:"payload"`
			PayloadType string `json:"payloadType"`
			Signatures  []struct {
				Value string `json:"sig"`
			} `json:"signatures"`
		} `json:"dsseEnvelope"`
	}
	if json.Unmarshal(data, &bundle) != nil || bundle.Envelope.PayloadType != statementType || !states(bundle.Envelope.Payload, subject) {
		return nil
	}
	for _, s := range bundle.Envelope.Signatures {
		signatures = append(signatures, Signature{Payload: bundle.Envelope.Payload, Value: s.Value, Statement: true})
	}
	return signatures
}

// envelope is what DSSE signs for a statement.
func envelope(statement []byte) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(statementType), statementType, len(statement), statement)
}

// hashFor hashes a message as Sigstore does for the key's curve.
func hashFor(key *ecdsa.PublicKey, message []byte) []byte {
	hash := sha256.New()
	switch key.Curve {
	case elliptic.P384():
		hash = sha512.New384()
	case elliptic.P521():
		hash = sha512.New()
	}
	hash.Write(message)
	return hash.Sum(nil)
}

// states reports whether a statement is a signature of this manifest.
func states(payload []byte, subject digest.Digest) bool {
	type resource struct {
		Digest map[digest.Algorithm]string `json:"digest"`
	}
	var statement struct {
		Subject       []resource `json:"subject"`
		PredicateType string     `json:"predicateType"`
	}
	return json.Unmarshal(payload, &statement) == nil && statement.PredicateType == signPredicate &&
		slices.ContainsFunc(statement.Subject, func(r resource) bool { return r.Digest[subject.Algorithm()] == subject.Encoded() })
}
