package table

import (
	"maps"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

func selectFields() op.Operator {
	spec := op.Spec{
		Name: "select", Kind: op.Map, Traits: cheap,
		Doc: "Keeps only the named fields. The others are never read, and steps that only make them never run.",
		Params: []op.Param{{
			Name: "fields", Type: op.Strings, Required: true,
			Doc: "The fields to keep. A path such as `meta.url` keeps that part of its object. The key always stays.",
		}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		s := selection{in: cfg.In, parts: map[string][]string{}, out: record.Schema{Fields: map[string]record.Type{}}}
		for _, name := range withMembers(cfg.In, cfg.Params.Strings("fields")) {
			if name == record.KeyField {
				continue
			}
			if err := op.Expect(cfg.In, name, record.Type{}); err != nil {
				return nil, &op.ParamError{Name: "fields", Err: err}
			}
			s.add(name)
		}
		s.addParents()
		step.Reads, step.Out, step.Forwards = s.names, s.out, true
		step.Kernel = op.Each(cfg.ID, s.sample)
		columns := s.out.Leaves().Fields
		step.Columns = func(_ *op.Chunk, t *op.Table) bool {
			maps.DeleteFunc(t.Columns, func(name string, _ record.Column) bool {
				_, kept := columns[name]
				return !kept
			})
			return len(t.Columns) == len(columns)
		}
		return step, nil
	}}
}

// withMembers adds to each name the fields within it, as meta.url is within meta. They replace a name that
// is no field.
func withMembers(in record.Schema, names []string) (fields []string) {
	for _, name := range names {
		within := slices.DeleteFunc(in.Names(), func(field string) bool { return field == name || !record.Within(field, name) })
		t, isField := in.Fields[name]
		if _, isPath := in.Member(name); isField || isPath || len(within) == 0 {
			fields = append(fields, name)
		}
		if t.MayNest() && t.NotNull().Kind != record.List || t.NotNull().Members != nil {
			fields = append(fields, within...)
		}
	}
	return fields
}

type selection struct {
	in, out record.Schema
	names   []string
	// parts has the paths inside each listed field that is kept only in part.
	parts map[string][]string
}

func (s *selection) add(name string) {
	s.names = append(s.names, name)
	t, isField := s.in.Fields[name]
	parent, isPath := s.in.Parent(name)
	if isField || !isPath {
		s.out.Fields[name] = t
	}
	if isPath && (!isField || s.in.Fields[parent].NotNull().Members != nil) {
		s.parts[parent] = append(s.parts[parent], name[len(parent)+1:])
	}
}

func (s *selection) addParents() {
	for parent, paths := range s.parts {
		if slices.Contains(s.names, parent) {
			delete(s.parts, parent)
			continue
		}
		t := s.in.Fields[parent]
		kept := maps.Clone(t.NotNull().Members)
		maps.DeleteFunc(kept, func(member string, m record.Member) bool {
			return !slices.ContainsFunc(paths, func(path string) bool {
				return record.Within(member, path) || m.Type.MayNest() && record.Within(path, member)
			})
		})
		if kept == nil || len(kept) > 0 {
			s.out.Fields[parent] = t.WithMembers(kept)
		} else { // Steps have made all that is kept, and the source need not read the parent.
			delete(s.parts, parent)
		}
	}
}

func (s *selection) sample(c *op.Chunk, it *op.Item) error {
	var unlisted map[string][]string // as parts, for the parents that only the sample shows
	for _, name := range s.names {
		listed, isPath := s.in.Parent(name)
		if _, kept := s.out.Fields[listed]; isPath && kept {
			continue
		}
		parent := members.Parent(&it.Sample, name)
		if parent != nil && !isPath && (parent.Value.HoldsStruct() || it.Get(name) == nil) && !slices.Contains(s.names, parent.Name) {
			if unlisted == nil {
				unlisted = map[string][]string{}
			}
			unlisted[parent.Name] = append(unlisted[parent.Name], name[len(parent.Name)+1:])
			if _, found := members.Read(parent, name, record.Member{}, c.Alloc); found || members.IsBlank(parent.Value) {
				continue
			}
		}
		if it.Get(name) != nil {
			continue
		}
		members.Add(&it.Sample, name, record.Member{}, false, c.Alloc)
		if !slices.ContainsFunc(it.Fields, func(f record.Field) bool { return record.Within(f.Name, name) }) {
			_, err := it.Need(name)
			return err
		}
	}
	kept := it.Fields[:0]
	for _, f := range it.Fields {
		if paths := slices.Concat(s.parts[f.Name], unlisted[f.Name]); len(paths) > 0 {
			f.Value = members.Only(f.Value, paths)
		} else if !slices.Contains(s.names, f.Name) && !s.withinChosen(f.Name) {
			continue
		}
		kept = append(kept, f)
	}
	clear(it.Fields[len(kept):])
	it.Fields = kept
	return nil
}

// withinChosen is for member fields that no schema lists.
func (s *selection) withinChosen(field string) bool {
	_, listed := s.in.Fields[field]
	return !listed && slices.ContainsFunc(s.names, func(name string) bool { return record.Within(field, name) && s.in.Overlap(field, name) })
}
