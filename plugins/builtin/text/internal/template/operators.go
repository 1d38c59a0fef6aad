package template

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
)

func concatenate(r *Renderer, parts []Value) Value {
	var few [8]string
	texts, size := few[:0], 0
	for _, part := range parts {
		text := r.text(part)
		texts, size = append(texts, text), size+len(text)
	}
	r.allocate(size)
	return jinja.NewString(strings.Join(texts, ""))
}

func add(r *Renderer, terms []Value) Value {
	if allStrings(terms) {
		return concatenate(r, terms)
	}
	sum := terms[0]
	for _, term := range terms[1:] {
		sum = r.add(sum, term)
	}
	return sum
}

func (r *Renderer) add(a, b Value) Value {
	switch left, right := r.kind(a), r.kind(b); {
	case left == stringKind && right == stringKind:
		return concatenate(r, []Value{a, b})
	case isText(left) && isText(right): // A safe string escapes what is added to it.
		return r.newMarkup(concatenate(r, []Value{escape(r, []Value{a}), escape(r, []Value{b})}).AsString())
	case left == listKind && right == listKind:
		return r.newList(slices.Concat(a.AsList().Items, b.AsList().Items))
	case left == tupleKind && right == tupleKind:
		return r.newTuple(slices.Concat(a.AsList().Items, b.AsList().Items))
	case !isNumber(a) || !isNumber(b):
		return fail("cannot add %s and %s", left, right)
	case a.IsFloat() || b.IsFloat():
		return jinja.NewFloat(r.float(a) + r.float(b))
	}
	return jinja.NewInt(int64(r.int(a) + r.int(b)))
}

func isText(k kind) bool { return k == stringKind || k == markupKind }

func multiply(r *Renderer, args []Value) Value {
	a, b := args[0], args[1]
	if isNumber(a) {
		a, b = b, a
	}
	switch k := r.kind(a); {
	case k == stringKind:
		r.allocate(len(a.AsString()) * max(r.int(b), 0))
		return jinja.NewString(strings.Repeat(a.AsString(), max(r.int(b), 0)))
	case k == listKind:
		r.allocate(valueSize * a.AsList().Len() * max(r.int(b), 0))
		return jinja.NewList(slices.Repeat(a.AsList().Items, max(r.int(b), 0)))
	case a.IsFloat() || b.IsFloat():
		return jinja.NewFloat(r.float(a) * r.float(b))
	}
	return jinja.NewInt(int64(r.int(a) * r.int(b)))
}

// operand checks a number on which the library is to work.
func operand(r *Renderer, args []Value) Value {
	if !isNumber(args[0]) {
		refuse("arithmetic or %%-formatting with %s", r.kind(args[0]))
	}
	r.float(args[0])
	return args[0]
}

func divisor(r *Renderer, args []Value) Value {
	if !operand(r, args).IsTruthy() {
		fail("division by zero")
	}
	return args[0]
}

// sliceable checks what the library is to slice.
func sliceable(r *Renderer, args []Value) Value {
	switch k := r.kind(args[0]); k {
	case stringKind:
		r.decode(args[0].AsString())
		r.allocate(len(args[0].AsString()))
	case listKind:
		r.allocate(valueSize * args[0].AsList().Len())
	default:
		refuse("slicing %s", k)
	}
	return args[0]
}

// dropFirst is x[n:].
func dropFirst(r *Renderer, args []Value) Value {
	v, n := sliceable(r, args), r.int(args[1])
	if v.IsString() {
		return jinja.NewString(v.AsString()[runeOffset(v.AsString(), n):])
	}
	rest := jinja.NewList(v.AsList().Items[min(n, v.AsList().Len()):])
	r.seeRest(v, n, rest)
	return rest
}

// runeOffset returns where the n-th character of s starts, or its end.
func runeOffset(s string, n int) int {
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

// compare is a chain such as a < b <= c.
func compare(relations []predicate) function {
	return func(r *Renderer, operands []Value) Value {
		for i, holds := range relations {
			if !holds(r, operands[i:i+2]) {
				return jinja.NewBool(false)
			}
		}
		return jinja.NewBool(true)
	}
}

func (r *Renderer) equal(a, b Value, depth int) bool {
	checkDepth(depth)
	r.spend(1)
	left, right := r.kind(a), r.kind(b)
	switch {
	case isText(left) && isText(right):
		r.scan(r.text(a))
		return r.text(a) == r.text(b)
	case !a.IsList() && !a.IsDict() && !a.IsCallable():
		return a.Equals(b)
	case left != right:
		return false
	case left == listKind || left == tupleKind:
		return slices.EqualFunc(a.AsList().Items, b.AsList().Items, func(x, y Value) bool { return r.equal(x, y, depth+1) })
	case left != dictKind:
		refuse("comparing %s", left)
	}
	first, second := a.AsDict(), b.AsDict()
	return first.Len() == second.Len() && !slices.ContainsFunc(first.Keys, func(key string) bool {
		r.scan(key)
		return !second.Has(key) || !r.equal(first.Data[key], second.Data[key], depth+1)
	})
}

func (r *Renderer) order(a, b Value) int {
	r.spend(1)
	if a.IsString() && b.IsString() {
		return strings.Compare(r.str(a), b.AsString())
	}
	if a.IsInt() && b.IsInt() {
		return cmp.Compare(a.AsInt(), b.AsInt())
	}
	if !isNumber(a) || !isNumber(b) || math.IsNaN(r.float(a)) || math.IsNaN(r.float(b)) {
		refuse("ordering %s and %s", r.kind(a), r.kind(b))
	}
	return cmp.Compare(r.float(a), r.float(b))
}

func isIn(r *Renderer, args []Value) bool {
	item, container := args[0], args[1]
	switch k := r.kind(container); {
	case isText(k):
		r.decode(r.text(container))
		return strings.Contains(r.text(container), r.str(item))
	case k == dictKind:
		_, found := r.lookup(container.AsDict(), item)
		return found
	case k == viewKind && (item.IsList() || item.IsDict()): // Python would hash it for some views.
		refuse("looking for %s in %s", r.kind(item), k)
	}
	return slices.ContainsFunc(r.items(container), func(other Value) bool { return r.equal(item, other, 0) })
}

// lookup finds a key, which Python must be able to hash.
func (r *Renderer) lookup(d *jinja.Dict, key Value) (Value, bool) {
	if key.IsString() {
		return d.Get(r.str(key))
	}
	if key.IsList() || key.IsDict() {
		fail("%s cannot be a key", r.kind(key))
	}
	return Value{}, false
}
