package wasmhost

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// draft is an item with the changes of the steps so far.
type draft struct {
	item *op.Item
	// fields hides the item's fields of the same names. They lie in some guest's memory.
	fields   []draftField
	replaced bool // the item's own fields are gone
	children []record.Sample
	dropped  bool
	err      error
	failedIn string
	// The running step's results and output bytes.
	results, output int
}

type draftField struct {
	record.Field
	written bool // otherwise it is only the guest's copy of the item's
}

func (d *draft) input(s *step, into *record.Sample) error {
	for i, name := range s.reads {
		v, port := d.get(name), &s.spec.Reads[i]
		if port.Optional && absent(v) {
			if !s.spec.Opaque {
				into.Fields = append(into.Fields, record.Field{Name: port.Field})
			}
			continue
		}
		if v == nil {
			return op.Unknown("field", name, d.names())
		}
		if !fits(v, &port.Type) {
			return op.Mismatch(name, v.Type(), port.Type)
		}
		if err := checkLayout(name, v.Role, port); err != nil {
			return err
		}
		if !s.spec.Opaque {
			into.Fields = append(into.Fields, record.Field{Name: port.Field, Value: *v})
		}
	}
	if s.spec.Opaque {
		for _, field := range d.item.Fields {
			into.Fields = append(into.Fields, record.Field{Name: s.swap(field.Name), Value: field.Value})
		}
	}
	return nil
}

func absent(v *record.Value) bool { return v == nil || v.Kind == record.Null }

func (d *draft) get(name string) *record.Value {
	for i := range d.fields {
		if d.fields[i].Name == name {
			return &d.fields[i].Value
		}
	}
	return d.item.Get(name)
}

func (d *draft) set(name string, v *record.Value, written bool) {
	for i := range d.fields {
		if f := &d.fields[i]; f.Name == name {
			f.Value, f.written = *v, f.written || written
			return
		}
	}
	d.fields = append(d.fields, draftField{record.Field{Name: name, Value: *v}, written})
}

func (d *draft) names() []string {
	var names []string
	for _, f := range d.item.Fields {
		names = append(names, f.Name)
	}
	for _, f := range d.fields {
		if d.item.Get(f.Name) == nil {
			names = append(names, f.Name)
		}
	}
	return names
}

func (d *draft) fail(s *step, err error) {
	if d.err == nil {
		d.err, d.failedIn = err, s.id
	}
}
