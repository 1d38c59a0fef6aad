package jsonl

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// survey is what all rows say of the fields. It only counts, so the rows' order plays no part.
type survey struct {
	Rows   int64             `json:"rows"` // that parse
	Fields map[string]*tally `json:"fields"`
	// Fault is that of the first bad row.
	Fault string `json:"fault,omitzero"`
	// Document means that the file is an array or indented objects, and not JSON lines.
	Document bool `json:"document,omitzero"`

	columns []string
	path    []byte
}

// tally counts the rows in which a field takes each form.
type tally struct {
	Forms []formCount `json:"forms"`
	// Full counts the rows with a value that is in no array.
	Full int64 `json:"full"`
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

func (s *survey) addRow(nodes []node) error {
	s.Rows++
	s.visit(nodes, 0, 0, 0)
	return s.checkSize()
}

func (s *survey) checkSize() error {
	if len(s.Fields) > column.MaxFields {
		return column.ErrTooMany
	}
	return nil
}

// visit tallies node i, whose field is the first named bytes of the path.
func (s *survey) visit(nodes []node, i int32, named, depth int) {
	switch n := &nodes[i]; n.kind {
	case object:
		for child := i + 1; child < n.end && s.checkSize() == nil; child = nodes[child].end {
			if s.path = s.path[:named]; i > 0 {
				s.path = append(s.path, '.')
			}
			s.path = append(s.path, nodes[child].key...)
			s.visit(nodes, child, len(s.path), depth)
		}
	case array:
		if n.end == i+1 {
			s.note(named, form{null, depth + 1})
		}
		for child, last := i+1, object; child < n.end; child = nodes[child].end {
			if k := nodes[child].kind; k != last || k >= array {
				s.visit(nodes, child, named, depth+1)
				last = k
			}
		}
	default:
		s.note(named, form{n.kind, depth})
	}
}

func (s *survey) note(named int, f form) {
	t := s.Fields[string(s.path[:named])]
	if t == nil {
		name := string(s.path[:named])
		if !column.Chosen(s.columns, name) {
			return
		}
		t = &tally{}
		s.Fields[name] = t
	}
	if c := t.count(f); c.lastRow != s.Rows {
		c.lastRow, c.Rows = s.Rows, c.Rows+1
		if f.Kind != null && f.Depth == 0 {
			t.Full++
		}
	}
}

func (s *survey) merge(other *survey) error {
	s.Rows += other.Rows
	for name, theirs := range other.Fields {
		if s.Fields[name] == nil {
			s.Fields[name] = &tally{}
		}
		s.Fields[name].Full += theirs.Full
		for _, c := range theirs.Forms {
			s.Fields[name].count(c.form).Rows += c.Rows
		}
	}
	return s.checkSize()
}

// fields gives each field the form that most rows have.
func (s *survey) fields() []field {
	names := slices.Sorted(maps.Keys(s.Fields))
	var fields []field
	for _, name := range names {
		f := s.Fields[name].usual()
		// A null or an empty array where other rows have an object is no field of its own.
		if at, _ := slices.BinarySearch(names, name+"."); f.Kind == null && at < len(names) && strings.HasPrefix(names[at], name+".") {
			continue
		}
		fields = append(fields, field{path: name, form: f, full: s.Fields[name].Full == s.Rows})
	}
	return fields
}

func (t *tally) usual() form {
	votes := func(f form) (rows int64) {
		for _, c := range t.Forms {
			if f.Kind != null && c.Depth == f.Depth && (c.Kind == f.Kind || c.Kind.isNumber() && f.Kind.isNumber()) {
				rows += c.Rows
			}
		}
		return rows
	}
	// Numbers vote together, and among them the widest kind wins, but for one that nothing holds.
	rank := func(f form) int {
		return slices.Index([]kind{null, boolean, huge, integer, unsigned, float, str}, f.Kind)
	}
	return slices.MaxFunc(t.Forms, func(a, b formCount) int {
		return cmp.Or(cmp.Compare(votes(a.form), votes(b.form)), cmp.Compare(rank(a.form), rank(b.form)), cmp.Compare(a.Depth, b.Depth))
	}).form
}

func (k kind) isNumber() bool { return k >= integer && k <= float }

func (f form) columnType() column.Type {
	if f.Kind == str || f.Kind == null {
		return column.Type{Kind: record.String, Depth: f.Depth}
	}
	dtypes := [...]record.DType{boolean: record.Bool, integer: record.Int64, unsigned: record.Uint64, huge: record.Int64, float: record.Float64}
	return column.Type{Kind: record.Tensor, DType: dtypes[f.Kind], Depth: f.Depth}
}
