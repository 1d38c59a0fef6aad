package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// This file lets every operator take a path wherever it takes a field, with no code of its own.

// pathsOf lists the names that a step reads, and that may lead into a struct.
func pathsOf(step *op.Step) []string {
	return slices.DeleteFunc(slices.Clone(step.Reads), func(name string) bool { return !isDotted(name) })
}

// bindPaths binds a step. If it names paths, it binds it again to a schema that lists them as fields.
func bindPaths(bind func(op.Config) (*op.Step, error), cfg op.Config) (*op.Step, error) {
	step, err := bind(cfg)
	if err != nil || step.Forwards {
		return step, err
	}
	in, paths := cfg.In, pathsOf(step)
	if len(paths) == 0 {
		return step, nil
	}
	cfg.In.Fields = map[string]record.Type{}
	maps.Copy(cfg.In.Fields, in.Fields)
	for _, path := range paths {
		cfg.In.Fields[path], _ = in.Lookup(path)
	}
	if step, err = bind(cfg); err != nil {
		return nil, err
	}
	for _, path := range paths {
		_, wasField := in.Fields[path]
		_, kept := step.Out.Fields[path]
		switch {
		case !kept && !step.Opaque:
			step.Out, step.Removes = step.Out.WithoutMember(path), append(step.Removes, path)
		case kept && !wasField && !slices.Contains(step.Writes, path):
			step.Out = step.Out.Without(path)
		}
	}
	if newStream := step.NewStream; newStream != nil {
		access := newPathAccess(step, in)
		step.NewStream = func() op.Streamer { return pathStream{newStream(), access} }
	}
	return step, nil
}

// pathAccess gives a step its member fields, and afterwards stores what it has made of them.
type pathAccess struct {
	in, out         record.Schema
	reads           []pathRead
	writes, removes []string
	// opaque means that the step may change any field, and user that it is a plugin's or a callable.
	opaque, user bool
	// apart names the fields of a batch whose rows are not those of their parent, as padded ones.
	apart []string
}

type pathRead struct {
	path   string
	member record.Member
	known  bool // the schema lists it among its parent's members
}

func newPathAccess(step *op.Step, in record.Schema) *pathAccess {
	a := &pathAccess{in: in, user: step.Foreign()}
	a.add(step, in)
	return a
}

func (a *pathAccess) add(step *op.Step, in record.Schema) {
	a.out, a.opaque = step.Out, a.opaque || step.Opaque || step.WithTargets
	a.writes, a.removes = append(a.writes, step.Writes...), append(a.removes, step.Removes...)
	for _, path := range pathsOf(step) {
		member, mayExist := in.Member(path)
		parent, _ := in.Parent(path)
		if !step.Forwards {
			a.reads = append(a.reads, pathRead{path, member, mayExist && in.Fields[parent].NotNull().Members != nil})
		}
	}
}

func (a *pathAccess) prepare(s *record.Sample, alloc members.Alloc) {
	for _, r := range a.reads {
		members.Add(s, r.path, r.member, r.known, alloc)
	}
	members.AddWithRoles(s)
	if a.user {
		targets.AddMembers(s, alloc)
	}
}

// followers lists the member fields that repeat a part of what the step writes.
func (a *pathAccess) followers(s *record.Sample, alloc members.Alloc) (names []string) {
	for _, f := range s.Fields {
		if !isDotted(f.Name) || slices.Contains(a.writes, f.Name) {
			continue
		}
		if parent := members.Parent(s, f.Name); parent != nil && slices.Contains(a.writes, parent.Name) && members.Stored(parent, f, alloc) {
			names = append(names, f.Name)
		}
	}
	return names
}

// dropStale empties or removes the followers whose member the step has left nowhere in their parent.
func dropStale(s *record.Sample, followers []string, alloc members.Alloc) {
	for _, name := range followers {
		old, parent := s.Get(name), members.Parent(s, name)
		if old == nil || parent == nil {
			continue
		}
		switch v, found := members.Reread(parent, record.Field{Name: name, Value: *old}, alloc); {
		case found:
		case members.IsBlank(parent.Value):
			*old = v
		default:
			s.Delete(name)
		}
	}
}

func (a *pathAccess) finish(s *record.Sample, alloc members.Alloc) {
	if len(a.removes) == 0 && !members.Nested(s) && !slices.ContainsFunc(a.reads, a.isUnlisted) {
		return
	}
	editor := members.Editor{Sample: s}
	for _, path := range a.removes {
		parent := members.Parent(s, path)
		if parent == nil || s.Get(path) != nil || slices.Contains(a.writes, parent.Name) {
			continue
		}
		if _, kept := a.out.Lookup(parent.Name); kept {
			editor.Remove(path)
		} else {
			s.Delete(parent.Name)
		}
	}
	for i := len(s.Fields) - 1; i >= 0; i-- {
		if f := &s.Fields[i]; isDotted(f.Name) && !a.settle(&editor, f, alloc) {
			s.Fields = slices.Delete(s.Fields, i, i+1)
		}
	}
}

func (a *pathAccess) isUnlisted(r pathRead) bool {
	_, listed := a.out.Fields[r.path]
	return !listed
}

// settle makes a member field and its parent agree, and reports whether the field is still needed.
func (a *pathAccess) settle(editor *members.Editor, f *record.Field, alloc members.Alloc) (needed bool) {
	_, listed := a.out.Fields[f.Name]
	written := slices.Contains(a.writes, f.Name)
	read := slices.IndexFunc(a.reads, func(r pathRead) bool { return r.path == f.Name })
	temporary := read >= 0 && !listed && !written
	parent := members.Parent(editor.Sample, f.Name)
	if parent == nil {
		// Prepare gives a null where the parent holds something other than structs.
		return !temporary || !a.reads[read].known || f.Value.Kind != record.Null
	}
	// Steps find targets by their roles, and so may change them without naming them.
	hasRole := f.Value.Role != record.NoRole
	mayBeChanged := written || a.opaque || hasRole
	knowsMore := hasRole || f.Value.Marks != parent.Value.Marks
	switch {
	case slices.Contains(a.apart, f.Name):
		if written || a.opaque || hasRole && a.in.Open {
			editor.Remove(f.Name)
		}
		return true
	case !written && slices.Contains(a.writes, parent.Name) && parent.Value.HoldsStruct():
		if v, found := members.Reread(parent, *f, alloc); found {
			f.Value = v
		}
		return !temporary
	case !written && !hasRole && members.Stored(parent, *f, alloc):
		watched := a.user && !listed && targets.NamesTarget(f.Name)
		return knowsMore || members.InList(parent, f.Name) && !temporary && !watched
	case temporary && (!mayBeChanged || members.IsBlank(f.Value) || f.Value.Size() == 0 && members.IsBlank(parent.Value)):
		return false
	case mayBeChanged:
		return !editor.Store(*f) || knowsMore || members.InList(parent, f.Name)
	}
	return true
}

// pathKernel runs a unit. Steps runs its steps one by one, if the samples need that.
type pathKernel struct {
	op.Kernel
	*pathAccess
	steps []op.Kernel
}

// withPaths wraps the kernel of a unit whose samples may hold structs.
func (p *Plan) withPaths(u Unit) op.Kernel {
	first, last := u.Nodes[0], u.Nodes[len(u.Nodes)-1]
	if u.Kernel == nil || !mayNest(last.Step.Out) && !slices.ContainsFunc(u.Nodes, func(n *Node) bool { return mayNest(n.In) }) {
		return u.Kernel
	}
	k := pathKernel{Kernel: u.Kernel, pathAccess: newPathAccess(first.Step, first.In)}
	for _, n := range u.Nodes[1:] {
		k.add(n.Step, n.In)
	}
	for name, join := range p.Batch.Fields {
		if first.batched && !join.List {
			k.apart = append(k.apart, name)
		}
	}
	if k.user && len(u.Nodes) > 1 {
		for _, n := range u.Nodes {
			k.steps = append(k.steps, p.Units([]*Node{n})[0].Kernel)
		}
	}
	return k
}

func mayNest(s record.Schema) bool {
	for _, t := range s.Fields {
		if t.MayNest() {
			return true
		}
	}
	return s.Open
}

// Run implements op.Kernel.
func (k pathKernel) Run(ctx context.Context, c *op.Chunk) error {
	// Fused steps would miss what the earlier ones do to member fields.
	if k.steps != nil && (len(k.reads) > 0 || slices.ContainsFunc(k.writes, isDotted) || anyMemberField(c)) {
		for _, step := range k.steps {
			if err := step.Run(ctx, c); err != nil {
				return err
			}
		}
		return nil
	}
	alloc := c.Alloc
	followers := map[*op.Item][]string{}
	for it := range c.Live() {
		k.prepare(&it.Sample, alloc)
		if names := k.followers(&it.Sample, alloc); names != nil {
			followers[it] = names
		}
	}
	if err := k.Kernel.Run(ctx, c); err != nil {
		return err
	}
	for it := range c.Live() {
		dropStale(&it.Sample, followers[it], alloc)
		k.finish(&it.Sample, alloc)
		for i := range it.Children {
			dropStale(&it.Children[i], followers[it], alloc)
			k.finish(&it.Children[i], alloc)
		}
	}
	return nil
}

func isDotted(name string) bool { return strings.Contains(name, ".") }

func anyMemberField(c *op.Chunk) bool {
	for it := range c.Live() {
		if members.Fields(&it.Sample) != nil {
			return true
		}
	}
	return false
}

// pathStream is a stream step that names paths.
type pathStream struct {
	op.Streamer
	access *pathAccess
}

// Push implements op.Streamer.
func (p pathStream) Push(s record.Sample, emit func(record.Sample)) error {
	s.Fields = slices.Clone(s.Fields)
	p.access.prepare(&s, record.NewAligned)
	return p.Streamer.Push(s, p.finishing(emit))
}

// Flush implements op.Streamer.
func (p pathStream) Flush(emit func(record.Sample)) error { return p.Streamer.Flush(p.finishing(emit)) }

func (p pathStream) finishing(emit func(record.Sample)) func(record.Sample) {
	return func(s record.Sample) {
		s.Fields = slices.Clone(s.Fields)
		p.access.finish(&s, record.NewAligned)
		emit(s)
	}
}
