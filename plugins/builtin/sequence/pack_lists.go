package sequence

import (
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lists"
)

// mediaLists are the names that Hugging Face's trainers give to a conversation's files.
var mediaLists = []string{"images", "videos", "audios"}

// listFields says which lists go with their sequences, whatever their length.
type listFields struct {
	// always are lists in any form, such as a stack of arrays.
	always []string
	// ifLists are those of the step's `fields`, where a tensor has a number for each token.
	ifLists []string
}

func newListFields(cfg op.Config, tokens tokenFields, best bool) listFields {
	names := cfg.ItemLists
	if best {
		names = slices.Concat(names, mediaLists)
	}
	f := listFields{ifLists: tokens.listed}
	for _, name := range names {
		t, mayExist := cfg.In.Lookup(name)
		if mayExist && tokens.mayCarry(name) && lists.MayHaveItems(t.NotNull()) {
			f.always = append(f.always, name)
		}
	}
	for _, name := range tokens.listed {
		if t, _ := cfg.In.Lookup(name); t.NotNull().Kind == record.List {
			f.always = append(f.always, name)
		}
	}
	f.always = slices.Compact(slices.Sorted(slices.Values(f.always)))
	return f
}

// declare adds the lists to a step. Where only the data can tell whether there is one, the rows' schema is open.
func (f listFields) declare(step *op.Step, in record.Schema) {
	for _, name := range f.always {
		step.Reads, step.Writes = append(step.Reads, name), append(step.Writes, name)
		t, _ := in.Lookup(name)
		if t = t.NotNull(); t.Kind == record.Null {
			step.Out.Open = true
			continue
		}
		t.Kind, t.Role = record.List, record.NoRole
		if t.Shape != nil {
			t.Shape = append([]int{record.AnyDim}, t.Shape[1:]...)
		}
		step.Out = step.Out.With(name, t)
	}
}

// divide parts a sample's lists from its other fields. A null stands for a list with no items.
func (f listFields) divide(s record.Sample) (own []record.Field, rest record.Sample) {
	if len(f.always)+len(f.ifLists) == 0 {
		return nil, s
	}
	rest = record.Sample{Key: s.Key, Seed: s.Seed}
	for _, field := range s.Fields {
		v := field.Value
		var items []record.Value
		var isList bool
		if slices.Contains(f.always, field.Name) || v.Kind == record.List && slices.Contains(f.ifLists, field.Name) {
			items, isList = lists.Items(v)
			isList = isList || v.Kind == record.Null
		}
		if isList {
			own = append(own, record.Field{Name: field.Name, Value: record.Value{Kind: record.List, Marks: v.Marks, Items: items}})
		} else {
			rest.Fields = append(rest.Fields, field)
		}
	}
	return own, rest
}

// checkLists refuses a sample whose lists the rows could not hold, since they have only those that are carried.
func checkLists(carried []string, own []record.Field, rest *record.Sample) error {
	for _, field := range own {
		if len(field.Value.Items) > 0 && !slices.Contains(carried, field.Name) {
			return fmt.Errorf("this sample has the list %q, but earlier ones lack it; give those an empty one", field.Name)
		}
	}
	for _, name := range carried {
		if v := rest.Get(name); v != nil && v.Kind != record.Null && (v.Kind != record.Tensor || v.Shape.Len() > 0) {
			return fmt.Errorf("field %q is %s, but a list in earlier samples", name, v.Type())
		}
	}
	return nil
}

// joinItems makes a row's list of those of its parts.
func joinItems(parts []record.Sample, name string) record.Value {
	joined := record.Value{Kind: record.List}
	for i := range parts {
		if own := parts[i].Get(name); own != nil {
			joined.Items, joined.Marks = append(joined.Items, own.Items...), joined.Marks|own.Marks
		}
	}
	return joined.Share() // A checkpoint may still hold the parts.
}
