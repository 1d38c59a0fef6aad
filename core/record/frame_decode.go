package record

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Limits on what a frame may describe. They bound the work that an untrusted writer can cause.
const (
	MaxFields = 4096
	// MaxListDepth counts the lists and structs around a value.
	MaxListDepth = 128
)

var errShortTable = errors.New("the table ends too soon")

// Unmarshal decodes a whole frame. The samples' payloads alias it.
func Unmarshal(frame []byte) ([]Sample, error) {
	entries, err := new(Decoder).Decode(frame, frame)
	if err != nil {
		return nil, err
	}
	samples := make([]Sample, len(entries))
	for i := range entries {
		samples[i] = entries[i].Sample
	}
	return samples, nil
}

// Decoder reads frames from untrusted writers. It reuses its memory, so that decoding frames like
// the one before allocates only their keys and lists.
type Decoder struct {
	entries []Entry
	rest    []byte
	base    []byte
}

// Decode reads the table that starts at table[0], whose payload offsets count from base[0]. For a
// whole frame both are the frame. Payloads alias base, and the entries are good until the next call.
func (d *Decoder) Decode(table, base []byte) ([]Entry, error) {
	err := d.decode(table, base)
	d.rest, d.base = nil, nil
	if err != nil {
		return nil, fmt.Errorf("bad frame: %w", err)
	}
	return d.entries, nil
}

func (d *Decoder) decode(table, base []byte) error {
	if len(table) < headerSize || string(table[:4]) != frameMagic {
		return errors.New("it does not start with a frame header")
	}
	if version := le.Uint32(table[4:]); version != FrameVersion {
		return fmt.Errorf("it has version %d, and this engine reads version %d", version, FrameVersion)
	}
	count, size := uint64(le.Uint32(table[8:])), uint64(le.Uint32(table[12:]))
	if size < headerSize || size > uint64(len(table)) || count*sampleHeaderSize > size {
		return errShortTable
	}
	d.rest, d.base = table[headerSize:size], base
	d.entries = slices.Grow(d.entries[:0], int(count))[:count]
	for i := range d.entries {
		if err := d.entry(&d.entries[i]); err != nil {
			return fmt.Errorf("sample %d: %w", i, err)
		}
	}
	if len(d.rest) > 0 {
		return fmt.Errorf("the table has %d bytes after its last sample", len(d.rest))
	}
	return nil
}

func (d *Decoder) entry(e *Entry) error {
	head, ok := d.take(sampleHeaderSize - 4)
	if !ok || !d.text(&e.Key) {
		return errShortTable
	}
	e.Seed, e.Origin = le.Uint64(head), le.Uint32(head[8:])
	count := le.Uint32(head[12:])
	if count > MaxFields {
		return fmt.Errorf("it has %d fields, and the limit is %d", count, MaxFields)
	}
	e.Fields = slices.Grow(e.Fields[:0], int(count))[:count]
	for i := range e.Fields {
		field := &e.Fields[i]
		if !d.text(&field.Name) {
			return errShortTable
		}
		if earlier := (Sample{Fields: e.Fields[:i]}); earlier.Get(field.Name) != nil {
			return fmt.Errorf("field %q appears twice", field.Name)
		}
		if err := d.value(&field.Value, 0); err != nil {
			return fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	return nil
}

func (d *Decoder) value(v *Value, depth int) error {
	head, ok := d.take(valueHeaderSize)
	if !ok {
		return errShortTable
	}
	*v = Value{Kind: Kind(head[0] &^ hasMarks), DType: DType(head[1]), Role: Role(head[2])}
	if head[0]&hasMarks != 0 {
		marks, ok := d.take(marksSize)
		if !ok {
			return errShortTable
		}
		v.Marks = le.Uint16(marks)
	}
	rank, offset, length := head[3], le.Uint64(head[4:]), le.Uint64(head[12:])
	switch {
	case v.Kind > Struct || int(v.Role) >= len(roleNames):
		return fmt.Errorf("unknown kind %d or role %d", v.Kind, v.Role)
	case v.Kind == Tensor:
		if err := d.shape(v, rank, offset, length); err != nil {
			return err
		}
	case rank != 0 || v.DType != 0:
		return fmt.Errorf("a %s has a dtype or a shape", v.Kind)
	case v.Kind == List || v.Kind == Struct:
		return d.list(v, length, depth)
	case v.Kind == Null && length != 0:
		return errors.New("a null has a payload")
	}
	if size := uint64(len(d.base)); offset > size || length > size-offset {
		return fmt.Errorf("its %d bytes at offset %d are out of range", length, offset)
	}
	if length > 0 {
		v.Data = d.base[offset : offset+length : offset+length]
	}
	return nil
}

func (d *Decoder) shape(v *Value, rank uint8, offset, length uint64) error {
	if !v.DType.Valid() {
		return fmt.Errorf("unknown dtype %d", v.DType)
	}
	if rank > MaxRank {
		return fmt.Errorf("it has %d dimensions, and the limit is %d", rank, MaxRank)
	}
	dims, ok := d.take(4 * uint64(rank))
	if !ok {
		return errShortTable
	}
	// A float holds every size that can be in range exactly, and does not wrap on the others.
	size := float64(v.DType.Size())
	v.Shape.rank = rank
	for i := range int(rank) {
		dim := le.Uint32(dims[4*i:])
		if dim > math.MaxInt32 {
			return fmt.Errorf("a dimension of %d is out of range", dim)
		}
		v.Shape.dims[i] = int32(dim)
		size *= float64(dim)
	}
	if size != float64(length) {
		return fmt.Errorf("its shape %s needs %.0f bytes, but it has %d", v.Type(), size, length)
	}
	if length > 0 && offset%uint64(v.DType.Size()) != 0 {
		return fmt.Errorf("offset %d is not aligned for %s", offset, v.DType)
	}
	return nil
}

func (d *Decoder) list(v *Value, count uint64, depth int) error {
	if depth >= MaxListDepth {
		return fmt.Errorf("values nest deeper than the limit of %d", MaxListDepth)
	}
	if count > uint64(len(d.rest))/valueHeaderSize {
		return errShortTable
	}
	v.Items = make([]Value, count)
	for i := range v.Items {
		if err := d.value(&v.Items[i], depth+1); err != nil {
			return err
		}
	}
	if v.Kind == Struct {
		return checkMembers(v.Items)
	}
	return nil
}

// text keeps *s if it already has the right content, which field names usually do.
func (d *Decoder) text(s *string) bool {
	head, ok := d.take(4)
	if !ok {
		return false
	}
	text, ok := d.take(uint64(le.Uint32(head)))
	if ok && *s != string(text) {
		*s = string(text)
	}
	return ok
}

func (d *Decoder) take(n uint64) ([]byte, bool) {
	if n > uint64(len(d.rest)) {
		return nil, false
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken, true
}
