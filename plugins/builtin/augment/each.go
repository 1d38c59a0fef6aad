package augment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
	"github.com/cedar-engine/cedar-engine/internal/targets"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lists"
)

var eachSpec = op.Spec{
	Name: "each", Kind: op.Composite, Itemwise: true,
	Doc: "Runs its steps on each item of a list, such as a sample's several images, with other random numbers for each. " +
		"The steps find the item in the field that the first of them reads, and what the last one writes takes its place. " +
		"The members of an item that is a struct are their fields.",
	Params: []op.Param{stepsParam("The steps that one item goes through.")},
	Reads:  []op.Port{{Field: "images"}},
	Writes: []op.Port{{Field: "images"}},
}

// each makes a sample of every item. It has the other fields of the item's own sample too, so that
// steps can read them, and so that they are marked if they seem to be targets of an image that moves.
type each struct {
	id, field string
	child     *op.Step
	// input is the field in which the steps find an item, and output that in which they leave it.
	input, output string
}

func bindEach(cfg op.Config) (*op.Step, error) {
	step, err := newComposite(eachSpec, cfg)
	if err != nil {
		return nil, err
	}
	if cfg.Batched {
		return nil, errors.New("it works on one sample at a time; move it before batch")
	}
	k := &each{id: cfg.ID, field: step.Reads[0]}
	list, _ := cfg.In.Lookup(k.field)
	if t := list.NotNull(); !lists.MayHaveItems(t) {
		return nil, notAList(k.field, t)
	}
	outer := cfg.In
	cfg.In = record.Schema{Open: true} // A list's type says nothing of its items.
	if k.child, err = adopt(step, cfg, 0, cfg.Children); err != nil {
		return nil, err
	}
	if err := k.findFields(cfg); err != nil {
		return nil, err
	}
	step.Reads = slices.DeleteFunc(step.Reads, func(name string) bool {
		_, mayExist := outer.Lookup(name)
		return name != k.field && (!mayExist || name == k.input)
	})
	result := listOf(k.child.Out.Fields[k.output])
	if list.Kind == record.Null {
		result = result.OrNull()
	}
	step.Out, step.Kernel = outer.With(k.field, result), k
	step.Deterministic, step.Cost = k.child.Deterministic, k.child.Cost
	return step, nil
}

// listOf is the type of a list of items. That of tensors says what they would be once stacked, as a jagged batch has them.
func listOf(item record.Type) record.Type {
	if item.Kind == record.Null || item.Kind == record.Tensor && item.DType == 0 {
		return record.Type{}
	}
	t := record.Type{Kind: record.List, DType: item.DType}
	if item.Shape != nil {
		t.Shape = append([]int{record.AnyDim}, item.Shape...)
	}
	return t
}

func notAList(field string, t record.Type) error {
	return fmt.Errorf("field %q is %s, which is no list; name a list in `field`, or use the steps without `each`", field, t)
}

func (k *each) findFields(cfg op.Config) error {
	for i := range cfg.Children {
		child, err := cfg.Compose(cfg.In, i, i+1)
		if err != nil {
			return err
		}
		if k.input == "" && len(child.Reads) > 0 {
			k.input = child.Reads[0]
		}
		if len(child.Writes) > 0 {
			k.output = child.Writes[0]
		}
	}
	k.input = cmp.Or(k.input, k.field)
	k.output = cmp.Or(k.output, k.input)
	return nil
}

// Run takes all items of all samples through one call of the steps, because a call may cross into a plugin.
func (k *each) Run(ctx context.Context, c *op.Chunk) error {
	var inner []op.Item
	counts := make([]int, len(c.Items))
	for i := range c.Items {
		if it := &c.Items[i]; it.Live() {
			spread, err := k.spread(it)
			if err != nil {
				it.Fail(k.id, err)
			}
			inner, counts[i] = append(inner, spread...), len(spread)
		}
	}
	if len(inner) > 0 {
		if err := runInner(ctx, k.child, c, inner); err != nil {
			return err
		}
	}
	for i, count := range counts {
		if it := &c.Items[i]; it.Live() {
			k.collect(it, inner[:count])
		}
		inner = inner[count:]
	}
	return nil
}

// spread returns a sample for each item that is not null, and leaves the field a List or null.
func (k *each) spread(it *op.Item) ([]op.Item, error) {
	list, err := it.Need(k.field)
	if err != nil || list.Kind == record.Null {
		return nil, err
	}
	items, ok := lists.Items(*list)
	if !ok {
		return nil, notAList(k.field, list.Type())
	}
	*list = record.Value{Kind: record.List, Marks: list.Marks, Items: slices.Clone(items)}
	var beside []record.Field
	for _, f := range it.Fields {
		if k.shows(f) {
			beside = append(beside, record.Field{Name: f.Name, Value: f.Value.Share()})
		}
	}
	seed := op.Derive(it.Seed, op.Salt(k.id))
	spread := make([]op.Item, 0, len(items))
	for n, item := range items {
		if item.Kind == record.Null {
			continue
		}
		sample := record.Sample{Key: it.Key, Seed: op.Derive(seed, uint64(n)), Fields: slices.Clone(beside)}
		if err := k.place(&sample, item); err != nil {
			return nil, k.inItem(n, err)
		}
		spread = append(spread, op.Item{Sample: sample, Index: it.Index})
	}
	return spread, nil
}

// shows reports whether the steps see a field of the item's sample. They do not if they would take it for the item's.
func (k *each) shows(f record.Field) bool {
	holds := func(path string) bool { return record.Within(path, f.Name) }
	return f.Name != k.field && !holds(k.input) && !slices.ContainsFunc(k.child.Writes, holds)
}

func (k *each) inItem(n int, err error) error {
	return fmt.Errorf("item %d of field %q: %w", n, k.field, err)
}

// isFile recognizes Hugging Face's image or audio.
func isFile(item record.Value) bool {
	return len(item.Items) == 4 && item.Member("bytes") != nil && item.Member("path") != nil
}

func (k *each) place(s *record.Sample, item record.Value) error {
	switch {
	case item.Kind != record.Struct:
		s.Set(k.input, asField(item))
	case isFile(item) && k.input == "path":
		s.Set(k.input, *item.Member("path"))
	case isFile(item) && item.Member("bytes").Kind == record.Null:
		return errors.New("it has no bytes; to read them from its path, start the steps with `read_file`")
	case isFile(item):
		s.Set(k.input, *item.Member("bytes"))
	default:
		for name, member := range item.Members() {
			s.Set(string([]byte(name)), asField(*member))
		}
	}
	return nil
}

// asField removes the role that only nested values have.
func asField(v record.Value) record.Value {
	if v.Role == record.Numbers {
		v.Role = record.NoRole
	}
	return v
}

// collect replaces the sample's items with what the steps made of them.
func (k *each) collect(it *op.Item, made []op.Item) {
	items := it.Get(k.field).Items
	for n, item := range items {
		if item.Kind == record.Null {
			continue
		}
		result := &made[0]
		made = made[1:]
		if result.Err != nil {
			it.Fail(result.FailedStep, k.inItem(n, result.Err))
			return
		}
		var err error
		if item.Kind == record.Struct && !isFile(item) {
			items[n], err = k.members(it, item, result)
		} else {
			items[n], err = k.value(result)
		}
		if err != nil {
			it.Fail(k.id, k.inItem(n, err))
			return
		}
		k.markTargets(it, item, result)
	}
}

func (k *each) value(result *op.Item) (record.Value, error) {
	v, err := result.Need(k.output)
	if err != nil {
		return record.Value{}, fmt.Errorf("the steps left an %w", err)
	}
	v.Marks = 0
	return *v, nil
}

// members makes a struct again. No later step sees the marks of members, so its targets are judged here.
func (k *each) members(it *op.Item, item record.Value, result *op.Item) (record.Value, error) {
	var own record.Sample
	for name, before := range item.Members() {
		if v := result.Get(name); v != nil {
			if before.Role == record.Numbers && v.Equal(asField(*before)) {
				v.Role = record.Numbers
			}
			own.Set(name, *v)
		}
	}
	for _, f := range result.Fields {
		if own.Get(f.Name) == nil && k.isNew(it, f) {
			own.Set(f.Name, f.Value)
		}
	}
	_, err := targets.Deliver(&own, false)
	for _, f := range members.Fields(&own) {
		if item.Member(f.Name) == nil && members.Stored(members.Parent(&own, f.Name), f, record.NewAligned) {
			own.Delete(f.Name)
		}
	}
	return record.NewStruct(own.Fields...), err
}

// isNew reports whether the steps made a field, and did not just see it in the item's sample. A function does not
// declare what it writes, so there the value tells. Targets move by themselves, and Python may store a list in another form.
func (k *each) isNew(it *op.Item, f record.Field) bool {
	outer := it.Get(f.Name)
	if outer == nil || !k.shows(f) {
		return true
	}
	return k.child.Opaque && outer.Role == record.NoRole && outer.Kind < record.List && !outer.Equal(f.Value)
}

// markTargets marks the fields that stay as they were although the item, which they may have fitted, has moved.
func (k *each) markTargets(it *op.Item, item record.Value, result *op.Item) {
	for i := range it.Fields {
		if f := &it.Fields[i]; k.shows(*f) && item.Member(f.Name) == nil {
			markIfMoved(&f.Value, result.Get(f.Name))
		}
	}
}
