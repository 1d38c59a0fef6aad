package avif

import (
	"cmp"
	"errors"
	"io"
	"slices"
)

// mostEntries bounds each list in a file's header: its items, properties, references and extents.
const mostEntries = 1 << 16

var errTooMany = errors.New("its header has too many entries")

// item is an image or a piece of metadata.
type item struct {
	kind       string
	extents    [][]byte
	size       int
	lost       bool // Some of its bytes lie past the end of the file.
	properties []property
	references map[string][]*item
}

type property struct {
	name string
	body []byte
}

// property returns the first one with this name whose body has the prefix, or nil.
func (it *item) property(name, prefix string) *reader {
	for _, p := range it.properties {
		if p.name == name && string(p.body[:min(len(prefix), len(p.body))]) == prefix {
			return &reader{rest: p.body[len(prefix):]}
		}
	}
	return nil
}

func (it *item) data() ([]byte, error) {
	switch {
	case it.lost:
		return nil, io.ErrUnexpectedEOF
	case len(it.extents) == 1:
		return it.extents[0], nil
	}
	return slices.Concat(it.extents...), nil
}

// meta is the content of a file's meta box.
type meta struct {
	primary *item
	items   []*item
	byID    map[int]*item
	entries int
}

func (m *meta) item(id int) *item {
	if m.byID[id] == nil {
		m.byID[id] = &item{references: map[string][]*item{}}
		m.items = append(m.items, m.byID[id])
	}
	return m.byID[id]
}

// more counts an entry, and reports whether r may have one.
func (m *meta) more(r *reader) bool {
	m.entries++
	return !r.short && m.entries <= mostEntries
}

// referrer finds an item that has a reference of this kind to target, and that fits.
func (m *meta) referrer(kind string, target *item, fits func(*item) bool) *item {
	for _, it := range m.items {
		if slices.Contains(it.references[kind], target) && fits(it) {
			return it
		}
	}
	return nil
}

func readMeta(data []byte) (*meta, error) {
	file := &reader{rest: data}
	for name, box := range file.boxes() {
		if name == "meta" {
			m := &meta{byID: map[int]*item{}}
			return m, m.read(box, data)
		}
	}
	return nil, cmp.Or(file.err(), errors.New("it has no still image"))
}

func (m *meta) read(r *reader, data []byte) error {
	r.version()
	var locations *reader
	var inline []byte
	for name, box := range r.boxes() {
		switch name {
		case "pitm":
			version, _ := box.version()
			m.primary = m.item(box.id(version > 0))
		case "iinf":
			m.readKinds(box)
		case "iref":
			m.readReferences(box)
		case "iprp":
			m.readProperties(box)
		case "iloc":
			locations = box
		case "idat":
			inline = box.rest
		}
		if r.short = box.short; !m.more(r) {
			break
		}
	}
	if locations != nil {
		m.readLocations(locations, data, inline)
	}
	if m.entries > mostEntries {
		return errTooMany
	}
	if r.short || m.primary == nil || locations == nil || locations.short {
		return errors.New("its header is damaged")
	}
	return nil
}

func (m *meta) readKinds(r *reader) {
	version, _ := r.version()
	r.id(version > 0)
	for name, box := range r.boxes() {
		if version, _ := box.version(); name == "infe" && version >= 2 && m.more(box) {
			it := m.item(box.id(version > 2))
			box.number(2)
			it.kind = string(box.bytes(4))
		}
	}
}

func (m *meta) readReferences(r *reader) {
	version, _ := r.version()
	for name, box := range r.boxes() {
		if !m.more(box) {
			return
		}
		from := m.item(box.id(version > 0))
		for n := box.number(2); n > 0 && m.more(box); n-- {
			from.references[name] = append(from.references[name], m.item(box.id(version > 0)))
		}
		r.short = box.short
	}
}

func (m *meta) readProperties(r *reader) {
	var all []property
	for name, box := range r.boxes() {
		switch name {
		case "ipco":
			for name, p := range box.boxes() {
				if m.more(p) {
					all = append(all, property{name, p.rest})
				}
			}
		case "ipma":
			version, flags := box.version()
			size := 1 + flags&1
			for n := box.number(4); n > 0 && m.more(box); n-- {
				it := m.item(box.id(version > 0))
				for k := box.number(1); k > 0 && m.more(box); k-- {
					// The highest bit marks a property as essential.
					if index := int(box.number(size)) & (1<<(8*size-1) - 1); index > len(all) {
						box.short = true
					} else if index > 0 {
						it.properties = append(it.properties, all[index-1])
					}
				}
			}
		}
		r.short = box.short
	}
}

func (m *meta) readLocations(r *reader, data, inline []byte) {
	version, _ := r.version()
	sizes := int(r.number(2))
	for n := r.id(version > 1); n > 0 && m.more(r); n-- {
		it, source, indexSize := m.item(r.id(version > 1)), data, 0
		if version > 0 {
			if indexSize = sizes & 15; r.number(2)&15 != 0 {
				source = inline
			}
		}
		r.number(2)
		base := r.number(sizes >> 4 & 15)
		for k := r.number(2); k > 0 && m.more(r); k-- {
			r.number(indexSize)
			from := reader{rest: source}
			from.bytes(base)
			from.bytes(r.number(sizes >> 12))
			extent := from.bytes(cmp.Or(r.number(sizes>>8&15), uint64(len(from.rest))))
			it.extents = append(it.extents, extent)
			it.size += len(extent)
			it.lost = it.lost || from.short || it.size > len(data)
		}
	}
}
