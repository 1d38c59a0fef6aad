package jsonl

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// survey is what all rows say of the fields. It only counts, so the rows' order plays no part.
type survey struct {
	Rows int64 `json:"rows"` // that parse
	// Fields has the leaves by their paths, and Keys all the paths that lead through no array.
	Fields map[string]*tally    `json:"fields"`
	Keys   map[string]*keyTally `json:"keys"`
	// Fault is that of the first bad row.
	Fault string `json:"fault,omitzero"`
	// Document means that the file is an array or indented objects, and not JSON lines.
	Document bool `json:"document,omitzero"`

	columns []string
	top     branch
}

func newSurvey(columns []string) *survey {
	return &survey{Fields: map[string]*tally{}, Keys: map[string]*keyTally{}, columns: columns}
}

// tally counts the rows in which a leaf takes each form.
type tally struct {
	Forms []formCount `json:"forms"`
	// Full counts the rows with a value that is in no array.
	Full int64 `json:"full"`
}

// keyTally counts the rows that have a key, and those where it holds an object or an array.
type keyTally struct {
	Rows    int64 `json:"rows"`
	Objects int64 `json:"objects,omitzero"`
	Arrays  int64 `json:"arrays,omitzero"`
	// Empties means that it holds an empty object somewhere, which has no leaf to show it.
	Empties bool `json:"empties,omitzero"`
	// Top means that it is a key of the rows themselves, and so a field.
	Top bool `json:"top,omitzero"`
	// Crowded means that the field has too many paths to list, as where its keys are ids.
	Crowded bool `json:"crowded,omitzero"`
}

// form is a kind of leaf inside Depth arrays. A null one may stand for any that is as deep or deeper.
type form struct {
	Kind  kind `json:"kind"`
	Depth int  `json:"depth"`
}

type formCount struct {
	form
	Rows    int64 `json:"rows"`
	lastRow int64
}

func (t *tally) count(f form) *formCount {
	for i := range t.Forms {
		if t.Forms[i].form == f {
			return &t.Forms[i]
		}
	}
	t.Forms = append(t.Forms, formCount{form: f})
	return &t.Forms[len(t.Forms)-1]
}

// branch finds the tallies of a path by its keys, so that a row's paths need not be spelled out.
type branch struct {
	path    string
	field   *branch
	members map[string]*branch
	tally   *tally
	key     *keyTally
	// chosen says that `columns` takes the path in, and skipped that it takes in nothing below it either.
	chosen, skipped bool
	paths           int // of a field: those that lead into it
}

func (s *survey) branchAt(parent *branch, key string) *branch {
	if b := parent.members[key]; b != nil {
		return b
	}
	key = strings.Clone(key) // It points into the row.
	b := &branch{path: key, field: parent.field}
	if parent == &s.top {
		b.field = b
	} else {
		b.path = parent.path + "." + key
	}
	b.chosen = column.Chosen(s.columns, b.path)
	b.skipped = !b.chosen && !leadsToColumn(s.columns, b.path)
	if parent.members == nil {
		parent.members = map[string]*branch{}
	}
	// Keys that are passed over may be endless, and would fill the memory.
	if !b.skipped || len(parent.members) < column.MaxFields {
		parent.members[key] = b
	}
	return b
}

func leadsToColumn(columns []string, path string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return record.Within(name, path) })
}

func (s *survey) addRow(nodes []node) error {
	s.Rows++
	s.visit(nodes, 0, &s.top, 0)
	if len(s.Keys) > column.MaxFields && len(s.top.members) > column.MaxFields && len(s.names()) > column.MaxFields {
		return column.ErrTooMany
	}
	return nil
}

// visit tallies node i, which lies inside depth arrays.
func (s *survey) visit(nodes []node, i int32, b *branch, depth int) {
	switch n := &nodes[i]; n.kind {
	case object:
		if n.end == i+1 && b.key != nil {
			b.key.Empties = true
		}
		for child := i + 1; child < n.end && !b.crowded(); child = nodes[child].end {
			member := s.branchAt(b, nodes[child].key)
			if member.skipped {
				continue
			}
			if depth == 0 {
				s.noteKey(member, nodes[child].kind)
			}
			s.visit(nodes, child, member, depth)
		}
	case array:
		if n.end == i+1 {
			s.note(b, form{null, depth + 1})
		}
		for child, last := i+1, object; child < n.end; child = nodes[child].end {
			if k := nodes[child].kind; k != last || k >= array {
				s.visit(nodes, child, b, depth+1)
				last = k
			}
		}
	default:
		s.note(b, form{n.kind, depth})
	}
}

func (b *branch) crowded() bool { return b.field != nil && b.field.key.Crowded }

func (s *survey) noteKey(b *branch, k kind) {
	if b.key == nil {
		if s.Keys[b.path] == nil {
			s.Keys[b.path] = &keyTally{}
		}
		b.key = s.Keys[b.path]
		b.key.Top = b.key.Top || b.field == b
		s.countPath(b)
	}
	b.key.Rows++
	switch k {
	case object:
		b.key.Objects++
	case array:
		b.key.Arrays++
	}
}

func (s *survey) note(b *branch, f form) {
	if b.tally == nil {
		if !b.chosen || b.field != b && b.crowded() {
			return
		}
		if s.Fields[b.path] == nil {
			s.Fields[b.path] = &tally{}
		}
		b.tally = s.Fields[b.path]
		if b.key == nil {
			s.countPath(b)
		}
	}
	if c := b.tally.count(f); c.lastRow != s.Rows {
		c.lastRow, c.Rows = s.Rows, c.Rows+1
		if f.Kind != null && f.Depth == 0 {
			b.tally.Full++
		}
	}
}

// countPath notes a new path. A path may be counted twice, so this only says when to look.
func (s *survey) countPath(b *branch) {
	b.field.paths++
	if b.field.paths%column.MaxFields == 0 {
		s.forgetCrowded()
	}
}

// forgetCrowded drops the paths into each field that has too many.
func (s *survey) forgetCrowded() {
	if len(s.Fields)+len(s.Keys) <= column.MaxFields && !slices.ContainsFunc(s.names(), func(name string) bool { return s.Keys[name].Crowded }) {
		return
	}
	for name, paths := range s.pathsByField() {
		if key := s.Keys[name]; key.Crowded || len(paths) > column.MaxFields {
			key.Crowded = true
			for _, path := range paths {
				delete(s.Fields, path)
				delete(s.Keys, path)
			}
		}
	}
}

// names lists the keys of the rows themselves, in sorted order.
func (s *survey) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Keys)), func(name string) bool { return !s.Keys[name].Top })
}

// pathsByField lists the paths into each field, in sorted order.
func (s *survey) pathsByField() map[string][]string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(s.Fields)), maps.Keys(s.Keys))
	slices.Sort(paths)
	byField := map[string][]string{}
	for _, path := range slices.Compact(paths) {
		for end := len(path); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
			if key := s.Keys[path[:end]]; key != nil && key.Top {
				if end < len(path) {
					byField[path[:end]] = append(byField[path[:end]], path)
				}
				break
			}
		}
	}
	return byField
}

func (s *survey) merge(other *survey) error {
	s.Rows += other.Rows
	for path, theirs := range other.Fields {
		if s.Fields[path] == nil {
			s.Fields[path] = &tally{}
		}
		s.Fields[path].Full += theirs.Full
		for _, c := range theirs.Forms {
			s.Fields[path].count(c.form).Rows += c.Rows
		}
		if other.Keys == nil { // An index of flat rows may have none.
			s.mergeKey(path, keyTally{Top: true})
		}
	}
	for path, theirs := range other.Keys {
		s.mergeKey(path, *theirs)
	}
	if len(s.Fields)+len(s.Keys) <= column.MaxFields {
		return nil
	}
	if len(s.names()) > column.MaxFields {
		return column.ErrTooMany
	}
	s.forgetCrowded()
	return nil
}

func (s *survey) mergeKey(path string, theirs keyTally) {
	if s.Keys[path] == nil {
		s.Keys[path] = &keyTally{}
	}
	key := s.Keys[path]
	key.Rows, key.Objects, key.Arrays = key.Rows+theirs.Rows, key.Objects+theirs.Objects, key.Arrays+theirs.Arrays
	key.Top, key.Crowded = key.Top || theirs.Top, key.Crowded || theirs.Crowded
	key.Empties = key.Empties || theirs.Empties
}

// lacksKeys tells a stored survey of nested rows that does not say which paths are fields.
func lacksKeys(meta []byte) bool {
	var s survey
	if !bytes.Contains(meta, []byte(".")) || json.Unmarshal(meta, &s) != nil {
		return false
	}
	return s.Keys == nil && slices.ContainsFunc(slices.Collect(maps.Keys(s.Fields)), func(path string) bool { return strings.Contains(path, ".") })
}
