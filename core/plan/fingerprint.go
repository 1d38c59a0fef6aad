package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Fingerprint identifies what the step does: its operator, code, parameters and assets. It leaves out
// locations, and parameters at their defaults, so that a release can add parameters.
func (n *Node) Fingerprint() string {
	parts := []string{n.ID, n.Written.Op, n.Written.Field, n.Operator.Code, describe(n.Operator.Spec, n.Params)}
	if n.Step != nil {
		parts = append(parts, n.Step.Assets)
	}
	for _, child := range n.Children {
		parts = append(parts, child.Fingerprint())
	}
	return Hash(parts...)
}

// Libraries names the codec versions that the step's results rest on.
func (n *Node) Libraries() string {
	parts := []string{n.Operator.Libraries}
	for _, child := range n.Children {
		parts = append(parts, child.Libraries())
	}
	return strings.Join(parts, ";")
}

// Fingerprint identifies how the source reads its data, wherever that lies.
func (s Source) Fingerprint() string {
	return Hash(s.Written.Op, s.Source.Code, describe(s.Source.Spec, s.Params))
}

// Fingerprint identifies how samples are joined, whatever the batch size and the number of ranks.
func (b Batch) Fingerprint() string {
	parts := []string{fmt.Sprint(b.Size > 0, b.DropLast)}
	for _, name := range slices.Sorted(maps.Keys(b.Fields)) {
		join := b.Fields[name]
		parts = append(parts, name, fmt.Sprint(join.List, join.PadValue, join.MultipleOf), join.Lengths)
	}
	return Hash(parts...)
}

func describe(spec op.Spec, params op.Params) string {
	var parts []string
	for _, p := range spec.Params {
		if slices.Contains([]op.ParamType{op.Path, op.Paths, op.Steps, op.Sources}, p.Type) || p.InData || !params.Has(p.Name) {
			continue
		}
		value := fmt.Sprintf("%#v", params[p.Name])
		if standard, err := p.Convert(p.Default); err != nil || value != fmt.Sprintf("%#v", standard) {
			parts = append(parts, p.Name+"="+value)
		}
	}
	slices.Sort(parts)
	return Hash(parts...)
}

// Hash is a 128-bit digest of a list of texts, in hex.
func Hash(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = fmt.Appendf(text, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
