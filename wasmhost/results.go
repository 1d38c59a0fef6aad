package wasmhost

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// sampleCost is what each result counts as towards the output limit, beside its payloads.
const sampleCost = 64

// absorb applies a step's reply to the drafts. A result that breaks the Spec fails its sample. A
// returned error means that the reply as a whole cannot be trusted.
func (p *pass) absorb(s *step, table, memory []byte) error {
	const sizeOffset = 12
	limits := s.plugin.limits
	if len(table) >= sizeOffset+4 { // Decoding takes memory in proportion to the table.
		if n := int64(binary.LittleEndian.Uint32(table[sizeOffset:])); n > limits.Output && n > int64(record.TableSize(p.request)) && n <= int64(len(table)) {
			return limits.exceeded(ErrOutput)
		}
	}
	results, err := p.decoder.Decode(table, memory)
	if err != nil {
		return fmt.Errorf("bad reply: %w", err)
	}
	var last uint32
	for i := range results {
		origin := results[i].Origin
		if origin < last || int(origin) >= len(p.sent) {
			return fmt.Errorf("bad reply: the origin %d is out of order or out of range", origin)
		}
		last = origin
		if d := p.sent[origin]; d.err == nil {
			if err := p.take(s, d, &results[i].Sample); err != nil {
				d.fail(s, err)
			}
		}
	}
	for _, d := range p.sent {
		d.dropped = d.results == 0
		if d.dropped && s.spec.Kind != op.Filter && s.spec.Kind != op.FlatMap {
			d.fail(s, errors.New("the plugin returned no result for the sample, and only a filter may drop one"))
		}
	}
	return nil
}

func (p *pass) take(s *step, d *draft, result *record.Sample) error {
	if d.results++; d.results > 1 && s.spec.Kind != op.FlatMap {
		return errors.New("the plugin returned several results for the sample, which only a flat_map may")
	}
	if s.spec.Kind == op.Filter {
		return nil
	}
	if err := s.keepWritten(d, result); err != nil {
		return err
	}
	if d.output += sampleCost + result.Size(); int64(d.output) > s.plugin.limits.Output {
		return s.plugin.limits.exceeded(ErrOutput)
	}
	for i := range result.Fields {
		if f := &result.Fields[i]; !wellFormed(&f.Value) {
			return fmt.Errorf("the plugin wrote field %q with a string that is not UTF-8, or a bool that is not 0 or 1", f.Name)
		}
	}
	if s.spec.Kind == op.FlatMap {
		d.children = append(d.children, p.child(s, d, result))
		return nil
	}
	d.replaced = s.spec.Opaque
	for i := range result.Fields {
		d.set(result.Fields[i].Name, &result.Fields[i].Value, true)
	}
	return nil
}

// keepWritten checks a result against the Spec. It leaves only the written fields, under the
// sample's names for them.
func (s *step) keepWritten(d *draft, result *record.Sample) error {
	for i := range s.spec.Writes {
		port := &s.spec.Writes[i]
		if err := checkWritten(result.Get(port.Field), port, d.get(s.writes[i])); err != nil {
			return fmt.Errorf("the plugin broke its spec for field %q: %w", s.writes[i], err)
		}
	}
	kept := result.Fields[:0]
	for _, f := range result.Fields {
		switch at := slices.IndexFunc(s.spec.Writes, func(p op.Port) bool { return p.Field == f.Name }); {
		case at >= 0 && s.spec.Writes[at].Optional && absent(d.get(s.writes[at])):
			continue
		case at >= 0:
			f.Name = s.writes[at]
		case s.spec.Kind == op.Reader && f.Name != "": // A column named key is renamed, as in any source.
		case s.spec.Opaque && f.Name == record.KeyField && d.item.Get(f.Name) == nil, f.Name == "":
			return fmt.Errorf("the plugin wrote a field named %q, which is reserved", f.Name)
		case s.spec.Opaque:
			f.Name = s.swap(f.Name)
		case hasPort(s.spec.Reads, f.Name):
			continue
		default:
			return fmt.Errorf("the plugin wrote the field %.100q, which its spec does not declare", f.Name)
		}
		keepRole(&f.Value, d.get(f.Name))
		kept = append(kept, f)
	}
	result.Fields = kept
	return nil
}

// checkWritten also gives v the role that the Spec promises.
func checkWritten(v *record.Value, port *op.Port, before *record.Value) error {
	switch {
	case port.Optional && absent(before):
		if !absent(v) {
			return errors.New("the field is optional and the sample lacks it, so it cannot be written")
		}
	case v == nil:
		return errors.New("it did not write it")
	case port.SameType && before == nil:
		return errors.New("it keeps the field's type, but the sample has no such field")
	case port.SameType:
		if v.Kind != before.Kind || v.DType != before.DType || v.Shape != before.Shape {
			return fmt.Errorf("it promises to keep the type %s, but wrote %s", before.Type(), v.Type())
		}
		v.Role = before.Role
	case !fits(v, &port.Type):
		return fmt.Errorf("it promises %s, but wrote %s", port.Type, v.Type())
	case port.Role != record.NoRole:
		v.Role = port.Role
	}
	return nil
}

// fits is like Type.Conflicts, negated, but allocates nothing and knows that a null is a kind.
func fits(v *record.Value, t *record.Type) bool {
	if t.Kind != record.Null && t.Kind != v.Kind || t.DType != 0 && t.DType != v.DType {
		return false
	}
	if t.Shape != nil && len(t.Shape) != v.Shape.Rank() {
		return false
	}
	for i, dim := range t.Shape {
		if dim != record.AnyDim && dim != v.Shape.Dim(i) {
			return false
		}
	}
	return true
}

func wellFormed(v *record.Value) bool {
	for i := range v.Items {
		if !wellFormed(&v.Items[i]) {
			return false
		}
	}
	if v.DType == record.Bool {
		return !slices.ContainsFunc(v.Data, func(b byte) bool { return b > 1 })
	}
	return v.Kind != record.String || utf8.Valid(v.Data)
}

// child copies a flat-map's result out of the guest, and shares the parent's other fields with it.
func (p *pass) child(s *step, d *draft, result *record.Sample) record.Sample {
	var child record.Sample
	if !s.spec.Opaque {
		child.Fields = d.item.Share().Fields
	}
	for _, f := range result.Fields {
		child.Set(f.Name, f.Value.CloneWith(p.chunk.Alloc))
	}
	return child
}
