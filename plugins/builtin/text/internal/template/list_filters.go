package template

import (
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

func first(items []Value) Value {
	if len(items) == 0 {
		return Value{}
	}
	return items[0]
}

func last(r *Renderer, args []Value) Value {
	if r.kind(args[0]) == generatorKind {
		fail("a generator has no last item; use |list first")
	}
	items := r.items(args[0])
	return first(items[max(len(items)-1, 0):])
}

func reverse(r *Renderer, args []Value) Value {
	items := slices.Clone(r.items(args[0]))
	slices.Reverse(items)
	switch r.kind(args[0]) {
	case stringKind:
		return concatenate(r, items)
	case generatorKind:
		return r.newList(items)
	}
	return r.newGenerator(items)
}

func itemsFilter(r *Renderer, args []Value) Value {
	if args[0].IsUndefined() {
		return r.newGenerator(nil)
	}
	return r.newGenerator(r.pairs(args[0]))
}

func joinFilter(r *Renderer, args []Value) Value {
	return r.join(mapped(r.items(args[0]), func(item Value) Value { return r.path(item, args[2]) }), args[1])
}

// itemsIfTrue is the input of map and select, which take None as empty.
func (r *Renderer) itemsIfTrue(v Value) []Value {
	if !v.IsTruthy() {
		return nil
	}
	return r.items(v)
}

func mapFilter(filter function) function {
	return func(r *Renderer, args []Value) Value {
		return r.newGenerator(mapped(r.itemsIfTrue(args[0]), func(item Value) Value {
			return filter(r, slices.Concat([]Value{item}, args[1:]))
		}))
	}
}

func pathOrDefault(r *Renderer, args []Value) Value {
	if v := r.path(args[0], args[1]); !v.IsUndefined() || args[2].IsNone() {
		return v
	}
	return args[2]
}

// selectFilter takes the input, an attribute's path and the test's arguments.
func selectFilter(holds predicate, wanted bool) function {
	return func(r *Renderer, args []Value) Value {
		var kept []Value
		operands := slices.Clone(args[1:])
		for _, item := range r.itemsIfTrue(args[0]) {
			operands[0] = r.path(item, args[1])
			if holds(r, operands) == wanted {
				kept = append(kept, item)
			}
		}
		return r.newGenerator(kept)
	}
}

// key is what an item is sorted or told apart by.
func (r *Renderer) key(item, caseSensitive, path Value) Value {
	if path.IsString() && strings.Contains(r.str(path), ",") {
		refuse("sorting by several attributes")
	}
	key := r.path(item, path)
	if key.IsString() && !caseSensitive.IsTruthy() {
		return recasing(lower)(r, []Value{key})
	}
	return key
}

func (r *Renderer) sorted(items []Value, descending bool, caseSensitive, path Value) []Value {
	r.allocate(2 * valueSize * len(items))
	keyed := make([][2]Value, len(items))
	for i, item := range items {
		keyed[i] = [2]Value{r.key(item, caseSensitive, path), item}
	}
	slices.SortStableFunc(keyed, func(a, b [2]Value) int {
		if descending {
			a, b = b, a
		}
		return r.order(a[0], b[0])
	})
	return mapped(keyed, func(pair [2]Value) Value { return pair[1] })
}

func sortFilter(r *Renderer, args []Value) Value {
	return jinja.NewList(r.sorted(r.items(args[0]), args[1].IsTruthy(), args[2], args[3]))
}

func dictSort(r *Renderer, args []Value) Value {
	return jinja.NewList(r.sorted(r.pairs(args[0]), false, args[1], jinja.NewInt(0)))
}

func extreme(largest bool) function {
	return func(r *Renderer, args []Value) Value {
		return first(r.sorted(r.items(args[0]), largest, args[1], args[2]))
	}
}

func unique(r *Renderer, args []Value) Value {
	var kept, keys []Value
	for _, item := range r.items(args[0]) {
		key := r.key(item, args[1], args[2])
		if key.IsList() || key.IsDict() {
			refuse("the filter unique on %s", r.kind(key))
		}
		if !slices.ContainsFunc(keys, func(other Value) bool { return r.equal(key, other, 0) }) {
			kept, keys = append(kept, item), append(keys, key)
		}
	}
	return r.newGenerator(kept)
}
