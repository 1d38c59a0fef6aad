package core

import (
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// Digest is a SHA-256 over batches: the name, type, shape and bytes of each field, keys included.
type Digest struct{ hash hash.Hash }

// NewDigest starts a digest of no batches.
func NewDigest() *Digest { return &Digest{sha256.New()} }

// Add takes in the next batch. Structs count as their leaves, under their paths.
func (d *Digest) Add(b *Batch) {
	flat := b.Sample
	if members.Nested(&flat) {
		record.Schema{}.Flatten(&flat, record.NewAligned)
		slices.SortFunc(flat.Fields, func(a, b record.Field) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, f := range flat.Fields {
		_, _ = fmt.Fprintf(d.hash, "%q", f.Name) // A hash takes every write.
		d.addValue(f.Value)
	}
}

func (d *Digest) addValue(v record.Value) {
	_, _ = fmt.Fprintf(d.hash, "(%d %d %d %d %d)", v.Kind, v.DType, v.Shape.Slice(), len(v.Data), len(v.Items))
	d.hash.Write(v.Data)
	for _, item := range v.Items {
		d.addValue(item)
	}
}

// MarshalBinary saves the state, so that a resumed run can go on with the same digest.
func (d *Digest) MarshalBinary() ([]byte, error) {
	return d.hash.(encoding.BinaryMarshaler).MarshalBinary()
}

// UnmarshalBinary restores a state that MarshalBinary saved.
func (d *Digest) UnmarshalBinary(state []byte) error {
	return d.hash.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
}

// String is the digest so far, in hex.
func (d *Digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }
