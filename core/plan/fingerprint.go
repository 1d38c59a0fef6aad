package plan

import (
	"cmp"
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
	children := make([]string, len(n.Children))
	for i, child := range n.Children {
		children[i] = child.Fingerprint()
	}
	return n.fingerprint(n.Params, children)
}

func (n *Node) fingerprint(params op.Params, children []string) string {
	parts := []string{n.ID, n.Written.Op, n.Written.Field, n.Operator.Code, describe(n.Operator.Spec, params)}
	for _, name := range slices.Sorted(maps.Keys(n.Written.Fields)) {
		parts = append(parts, name, n.Written.Fields[name])
	}
	if n.Step != nil {
		parts = append(parts, n.Step.Assets)
	}
	return Hash(append(parts, children...)...)
}

// Fits reports whether a stored fingerprint is the step's own, or the one that it has without some of its
// Resumable parameters.
func (n *Node) Fits(stored string) bool {
	return stored == n.Fingerprint() || slices.Contains(n.fittingFingerprints(), stored)
}

func (n *Node) fittingFingerprints() (all []string) {
	const most = 1 << 12 // Each child multiplies them.
	params := []op.Params{n.Params}
	for _, p := range n.Operator.Spec.Params {
		if !p.Resumable || !n.Params.Has(p.Name) {
			continue
		}
		for _, with := range params {
			without := maps.Clone(with)
			delete(without, p.Name)
			params = append(params, without)
		}
	}
	choices := [][]string{nil}
	for _, child := range n.Children {
		var longer [][]string
		for _, fingerprint := range child.fittingFingerprints() {
			for _, earlier := range choices {
				longer = append(longer, append(slices.Clone(earlier), fingerprint))
			}
		}
		choices = longer[max(len(longer)-most, 0):]
	}
	for _, p := range params {
		for _, children := range choices {
			all = append(all, n.fingerprint(p, children))
		}
	}
	return all[max(len(all)-most, 0):]
}

// Libraries names the codec versions that the step's results rest on.
func (n *Node) Libraries() string {
	parts := []string{n.Operator.Libraries}
	if n.Written.KeepsBoxes { // It changes no byte of a batch, but cached results hold the marks that it spares.
		parts = append(parts, "keeps_boxes")
	}
	if n.Round != nil { // Later steps decide whether this one rounds.
		parts = append(parts, fmt.Sprint(n.Round))
	}
	if n.Drafted { // And whether it leaves a file encoded.
		parts = append(parts, "drafted")
	}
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
		if standard, err := p.Convert(cmp.Or(p.Usual, p.Default)); err != nil || p.Resumable || value != fmt.Sprintf("%#v", standard) {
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
