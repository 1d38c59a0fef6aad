package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// renaming gives a name to the first of some fields that a sample has.
type renaming struct {
	to   string
	from []string
	// hidesTarget means that some old name suggests a target.
	hidesTarget bool
}

func rename() op.Operator {
	spec := op.Spec{
		Name: "rename", Kind: op.Map, Traits: cheap,
		Doc: "Renames fields, as in `rename: {image: [jpg, png], label: cls}`. Of a list, the first that a sample has " +
			"is taken, and the others are dropped.",
		Params: []op.Param{{Name: "fields", Type: op.Any, Required: true, Doc: "Each new name, with its old name or a list of them."}},
	}
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		renamings, err := readRenamings(cfg.Params["fields"])
		if err != nil {
			return nil, err
		}
		renamings = append(renamings, ofMemberFields(renamings, cfg.In)...)
		for _, r := range renamings {
			step.Reads, step.Writes = append(step.Reads, r.from...), append(step.Writes, r.to)
		}
		step.Out = cfg.In.Without(step.Reads...)
		for _, r := range renamings {
			t, err := r.resultType(cfg.In)
			if err != nil {
				return nil, &op.ParamError{Name: "fields", Err: err}
			}
			step.Out = step.Out.With(r.to, t)
		}
		step.Out.Former = renamedPaths(renamings, cfg.In.Former)
		step.Kernel = op.Each(cfg.ID, func(_ *op.Chunk, it *op.Item) error { return renameAll(it, renamings, step.Reads) })
		if !slices.ContainsFunc(renamings, func(r renaming) bool { return len(r.from) > 1 || r.hidesTarget }) {
			step.Columns = func(c *op.Chunk, t *op.Table) bool { return renameColumns(c, t, renamings) }
		}
		return step, nil
	}}
}

func readRenamings(written any) ([]renaming, error) {
	table, _ := written.(map[string]any)
	if len(table) == 0 {
		return nil, op.BadParam("fields", "must map new names to old ones, as in `{image: jpg}`")
	}
	var renamings []renaming
	for _, to := range slices.Sorted(maps.Keys(table)) {
		from, err := op.Param{Name: "fields", Type: op.Strings}.Convert(table[to])
		if err != nil || to == record.KeyField || len(from.([]string)) == 0 {
			return nil, op.BadParam("fields", "cannot make %q from %v", to, table[to])
		}
		renamings = append(renamings, renaming{to, from.([]string), slices.ContainsFunc(from.([]string), targets.NamesTarget)})
	}
	return renamings, nil
}

// ofMemberFields has the listed member fields follow their parents to their new names.
func ofMemberFields(renamings []renaming, in record.Schema) (more []renaming) {
	for _, name := range in.Names() {
		parent, ok := in.Parent(name)
		if !ok || in.Fields[parent].NotNull().Members == nil || slices.ContainsFunc(renamings, func(r renaming) bool { return slices.Contains(r.from, name) }) {
			continue
		}
		for _, r := range renamings {
			if slices.Equal(r.from, []string{parent}) {
				more = append(more, renaming{r.to + name[len(parent):], []string{name}, targets.NamesTarget(name)})
			}
		}
	}
	return more
}

// renamedPaths has what is known of the paths into the renamed fields, under their new names.
func renamedPaths(renamings []renaming, former map[string]record.Member) map[string]record.Member {
	renamed := map[string]record.Member{}
	for _, r := range renamings {
		for path, m := range former {
			if old := r.from[0]; path != old && record.Within(path, old) {
				renamed[r.to+path[len(old):]] = m
			}
		}
	}
	return renamed
}

// moveMemberFields has the member fields that no schema lists follow their parents too.
func moveMemberFields(it *op.Item, renamings []renaming, old []string) {
	for i := range it.Fields {
		f := &it.Fields[i]
		parent := members.Parent(&it.Sample, f.Name)
		if parent == nil || parent.Value.Kind == record.Null || slices.Contains(old, f.Name) {
			continue
		}
		if at := slices.IndexFunc(renamings, func(r renaming) bool { return r.first(it) == &parent.Value }); at >= 0 {
			f.Name = renamings[at].to + f.Name[len(parent.Name):]
		}
	}
}

func (r renaming) resultType(in record.Schema) (record.Type, error) {
	var types []record.Type
	for _, name := range r.from {
		if t, mayExist := in.Lookup(name); mayExist {
			types = append(types, t)
		}
	}
	if len(types) == 0 {
		return record.Type{}, op.Unknown("field", r.from[0], in.Names())
	}
	for _, t := range types[1:] {
		types[0] = types[0].Or(t)
	}
	return types[0], nil
}

// renameAll reads every old field before it writes a new one, so that two fields can swap names.
func renameAll(it *op.Item, renamings []renaming, old []string) error {
	values := make([]record.Value, 0, 8)
	for _, r := range renamings {
		v := r.first(it)
		if v == nil {
			return fmt.Errorf("the sample has none of the fields %s", strings.Join(r.from, ", "))
		}
		for i, earlier := range renamings[:len(values)] {
			if earlier.first(it) == v {
				*v = v.Share()
				values[i] = *v
			}
		}
		values = append(values, *v)
		if r.hidesTarget && r.takesTarget(it, v) {
			values[len(values)-1].Marks |= targets.Known
		}
	}
	moveMemberFields(it, renamings, old)
	it.Fields = slices.DeleteFunc(it.Fields, func(f record.Field) bool { return slices.Contains(old, f.Name) })
	for i, r := range renamings {
		it.Set(r.to, values[i])
	}
	return nil
}

// renameColumns is renameAll for renamings that each have one old name.
func renameColumns(c *op.Chunk, t *op.Table, renamings []renaming) bool {
	before := maps.Clone(t.Columns)
	for _, r := range renamings {
		delete(t.Columns, r.from[0])
	}
	for i, r := range renamings {
		column, ok := before[r.from[0]]
		if !ok {
			return false
		}
		if slices.ContainsFunc(renamings[:i], func(earlier renaming) bool { return earlier.from[0] == r.from[0] }) {
			column.Data = record.NewBytes(column.Data).CloneWith(c.Alloc).Data
		}
		t.Columns[r.to] = column
	}
	return true
}

// takesTarget reports whether v, under its old name, looks like a target.
func (r renaming) takesTarget(it *op.Item, v *record.Value) bool {
	return slices.ContainsFunc(r.from, func(name string) bool {
		return it.Get(name) == v && targets.Guess(name, *v, false) != record.NoRole
	})
}

// first passes over nulls, which is how tables say that a row lacks a field, unless there is nothing else.
func (r renaming) first(it *op.Item) (found *record.Value) {
	for _, name := range r.from {
		if v := it.Get(name); v != nil && (found == nil || found.Kind == record.Null) {
			found = v
		}
	}
	return found
}
