package augment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

var viewsSpec = op.Spec{
	Name: "views", Kind: op.Composite,
	Doc: "Makes several views of a sample, by running its steps once for each with other random numbers. " +
		"A field that the steps write, such as image, gives way to image_0, image_1 and so on. " +
		"The views share their input, so an image is decoded once and never copied.",
	Params: []op.Param{
		stepsParam("The steps that make one view."),
		{Name: "count", Type: op.Int, Min: new(1.0), Max: new(1024.0), Doc: "The number of views, named from 0. By default 2."},
		{Name: "names", Type: op.Strings, Doc: "A name for each view, in place of count: [left, right] gives image_left and image_right."},
		{Name: "keep", Type: op.Bool, Default: false, Doc: "Keeps the original fields too, as a later views step needs."},
		{Name: "fields", Type: op.Strings, Doc: "The fields that each view has its own of. " +
			"By default those that the steps write, or image if a step takes the whole sample, as a Python function may."},
	},
}

type views struct {
	id     string
	child  *op.Step
	fields []string
	names  []string
	keep   bool
}

func viewField(field, view string) string { return field + "_" + view }

func bindViews(cfg op.Config) (*op.Step, error) {
	step, err := newComposite(viewsSpec, cfg)
	if err != nil {
		return nil, err
	}
	k := &views{id: cfg.ID, keep: cfg.Params.Bool("keep")}
	if k.names, err = viewNames(cfg.Params); err != nil {
		return nil, err
	}
	if k.child, err = adopt(step, cfg, 0, cfg.Children); err != nil {
		return nil, err
	}
	if k.fields, err = viewedFields(cfg, k.child); err != nil {
		return nil, err
	}
	step.Kernel = k
	step.Deterministic, step.Cost = k.child.Deterministic, float64(len(k.names))*k.child.Cost
	return step, k.describe(step, cfg.In)
}

func viewNames(p op.Params) ([]string, error) {
	if p.Has("names") {
		names := p.Strings("names")
		if p.Has("count") && p.Int("count") != len(names) {
			return nil, op.BadParam("count", "is %d, but there are %d names; give only one of the two", p.Int("count"), len(names))
		}
		if len(names) == 0 || slices.Contains(names, "") || len(union(names, nil)) < len(names) {
			return nil, op.BadParam("names", "must hold one or more different names")
		}
		return names, nil
	}
	count := 2
	if p.Has("count") {
		count = p.Int("count")
	}
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names, nil
}

func viewedFields(cfg op.Config, child *op.Step) ([]string, error) {
	p := cfg.Params
	missing := func(name string) bool {
		_, ok := child.Out.Lookup(name)
		return !ok
	}
	fields := slices.DeleteFunc(union(child.Writes, nil), missing)
	if p.Has("fields") {
		fields = union(p.Strings("fields"), nil)
	} else if child.Opaque {
		fields = []string{cmp.Or(picture.Field(cfg), "image")}
	}
	if i := slices.IndexFunc(fields, missing); i >= 0 {
		return nil, op.BadParam("fields", "has an %w", op.Unknown("field", fields[i], child.Out.Names()))
	}
	if len(fields) == 0 {
		return nil, op.BadParam("steps", "must write a field, or the views would be empty")
	}
	return fields, nil
}

// describe fills in the fields that the step adds and removes.
func (k *views) describe(step *op.Step, in record.Schema) error {
	if !k.keep {
		step.Out = in.Without(k.fields...)
	}
	for _, field := range k.fields {
		_, isPath := in.Member(field)
		if _, exists := in.Fields[field]; exists || isPath {
			step.Reads = union(step.Reads, []string{field})
		}
		t, _ := k.child.Out.Lookup(field)
		for _, view := range k.names {
			name := viewField(field, view)
			if _, taken := step.Out.Fields[name]; taken {
				return fmt.Errorf("there already is a field %q; give these views other `names`", name)
			}
			step.Out, step.Writes = step.Out.With(name, t), append(step.Writes, name)
		}
	}
	return nil
}

// Run makes all views of all samples in one call of the steps, because a call may cross into a plugin.
func (k *views) Run(ctx context.Context, c *op.Chunk) error {
	items := make([]op.Item, 0, len(c.Items)*len(k.names))
	for it := range c.Live() {
		seed := op.Derive(it.Seed, op.Salt(k.id))
		for _, view := range k.names {
			item := op.Item{Sample: it.Share(), Index: it.Index}
			item.Seed = op.Derive(seed, op.Salt(view))
			items = append(items, item)
		}
	}
	if err := runInner(ctx, k.child, c, items); err != nil {
		return err
	}
	for it := range c.Live() {
		k.collect(c, it, items[:len(k.names)])
		items = items[len(k.names):]
	}
	return nil
}

func (k *views) collect(c *op.Chunk, it *op.Item, made []op.Item) {
	// A view that its steps left unchanged still points into the original.
	it.Sample = it.Share()
	if !k.keep {
		for _, field := range k.fields {
			it.Delete(field)
		}
	}
	for i := range made {
		if view := &made[i]; view.Err != nil {
			it.Fail(view.FailedStep, view.Err)
			return
		}
		for _, field := range k.fields {
			member, _ := k.child.Out.Member(field)
			members.Add(&made[i].Sample, field, member, false, c.Alloc)
			v, err := made[i].Need(field)
			if err != nil {
				it.Fail(k.id, fmt.Errorf("a view has an %w", err))
				return
			}
			it.Set(viewField(field, k.names[i]), *v)
		}
		if !k.keep {
			markUnviewed(it, &made[i])
		}
	}
}

// markUnviewed marks the fields that stay as they were although the image that they fitted is gone.
func markUnviewed(it, view *op.Item) {
	for i := range it.Fields {
		markIfMoved(&it.Fields[i].Value, view.Get(it.Fields[i].Name))
	}
}
