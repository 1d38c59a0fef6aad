package template

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// kind is the name of a value's type in Python.
type kind string

const (
	undefinedKind kind = "an undefined value"
	noneKind      kind = "None"
	boolKind      kind = "a bool"
	intKind       kind = "an int"
	floatKind     kind = "a float"
	stringKind    kind = "a string"
	listKind      kind = "a list"
	dictKind      kind = "a dict"
	functionKind  kind = "a function"
	// The library has none of the rest, or not as Python does.
	tupleKind     kind = "a tuple"
	viewKind      kind = "a range or a dict's view"
	generatorKind kind = "a generator"
	namespaceKind kind = "a namespace"
	methodKind    kind = "a method"
	markupKind    kind = "a safe string"
)

// object is a value that the library lacks. It stands there as a list that is as true or false as it is, and the
// Renderer finds it by that list's address. A tuple's and a view's list has their items.
type object struct {
	kind    kind
	items   []Value // of a generator
	used    bool
	members map[string]Value
	text    string // of a safe string; a method's name
}

// About what a value, and a list or a map without its values, take in memory.
const valueSize, containerSize = 48, 400

var truthy = []Value{jinja.None()}

func (r *Renderer) newObject(o *object, items []Value) Value {
	r.allocate(containerSize)
	v := r.newList(items)
	r.objects[v.AsList()] = o
	return v
}

func (r *Renderer) newList(items []Value) Value {
	r.allocate(valueSize * (1 + len(items)))
	return jinja.NewList(items)
}

func (r *Renderer) newTuple(items []Value) Value { return r.newObject(&object{kind: tupleKind}, items) }
func (r *Renderer) newView(items []Value) Value  { return r.newObject(&object{kind: viewKind}, items) }

func (r *Renderer) newGenerator(items []Value) Value {
	r.allocate(valueSize * len(items))
	return r.newObject(&object{kind: generatorKind, items: items}, truthy)
}

func (r *Renderer) newMarkup(text string) Value {
	return r.newObject(&object{kind: markupKind, text: text}, truthy[:min(len(text), 1)])
}

// newDict takes keys and values in turn.
func (r *Renderer) newDict(pairs []Value) Value {
	r.allocate(containerSize + valueSize*len(pairs))
	d := jinja.NewDict()
	for i := 0; i < len(pairs); i += 2 {
		if !pairs[i].IsString() {
			refuse("a dict with %s as a key", r.kind(pairs[i]))
		}
		r.scan(pairs[i].AsString())
		d.AsDict().Set(pairs[i].AsString(), pairs[i+1])
	}
	return d
}

func (r *Renderer) object(v Value) *object {
	if !v.IsList() {
		return nil
	}
	return r.objects[v.AsList()]
}

func (r *Renderer) kind(v Value) kind {
	switch {
	case v.IsString():
		return stringKind
	case v.IsDict():
		return dictKind
	case v.IsList():
		if o := r.object(v); o != nil {
			return o.kind
		}
		return listKind
	case v.IsUndefined():
		return undefinedKind
	case v.IsNone():
		return noneKind
	case v.IsBool():
		return boolKind
	case v.IsInt():
		return intKind
	case v.IsFloat():
		return floatKind
	}
	return functionKind
}

func isNumber(v Value) bool { return v.IsNumber() || v.IsBool() }

func allStrings(values []Value) bool {
	for i := range values {
		if !values[i].IsString() {
			return false
		}
	}
	return true
}

func mapped[T any](from []T, f func(T) Value) []Value {
	out := make([]Value, len(from))
	for i, x := range from {
		out[i] = f(x)
	}
	return out
}

// str returns an argument that must be a string.
func (r *Renderer) str(v Value) string {
	if !v.IsString() {
		fail("expected a string, not %s", r.kind(v))
	}
	r.scan(v.AsString())
	return v.AsString()
}

// int returns an argument that must be an integer. Its bound keeps a product of two from overflowing.
func (r *Renderer) int(v Value) int {
	switch {
	case v.IsBool() && v.AsBool():
		return 1
	case v.IsBool():
		return 0
	case !v.IsInt():
		fail("expected an int, not %s", r.kind(v))
	case v.AsInt() < -1<<31 || v.AsInt() > 1<<31:
		refuse("arithmetic on %d, which is past 32 bits,", v.AsInt())
	}
	return int(v.AsInt())
}

func (r *Renderer) float(v Value) float64 {
	if v.IsFloat() {
		return v.AsFloat()
	}
	return float64(r.int(v))
}

func (r *Renderer) strings(texts []string) []Value {
	r.allocate(valueSize * len(texts))
	return mapped(texts, jinja.NewString)
}

// items is what iterating over v gives. The caller must not change it.
func (r *Renderer) items(v Value) []Value {
	switch k := r.kind(v); k {
	case undefinedKind:
		return nil
	case listKind, tupleKind, viewKind:
		r.spend(v.AsList().Len())
		return v.AsList().Items
	case dictKind:
		return r.strings(v.AsDict().Keys)
	case stringKind:
		r.allocate(16 * len(v.AsString()))
		return r.strings(strings.Split(v.AsString(), ""))
	case generatorKind:
		o := r.object(v)
		if o.used {
			refuse("using the result of a filter such as select twice, without |list,")
		}
		r.readState()
		o.used = true
		return o.items
	default:
		fail("cannot iterate over %s", k)
		return nil
	}
}

// text is Python's str.
func (r *Renderer) text(v Value) string {
	switch r.kind(v) {
	case stringKind:
		return v.AsString()
	case undefinedKind:
		return ""
	case markupKind:
		return r.object(v).text
	}
	return string(r.appendRepr(nil, v, 0))
}

func checkDepth(depth int) {
	if depth > maxNesting {
		fail("a value is nested past the limit of %d levels", maxNesting)
	}
}

func (r *Renderer) appendRepr(out []byte, v Value, depth int) []byte {
	checkDepth(depth)
	r.allocate(valueSize)
	r.spend(1)
	switch k := r.kind(v); k {
	case undefinedKind, noneKind, boolKind, intKind, floatKind:
		return append(out, v.String()...)
	case stringKind:
		return r.appendQuoted(out, v.AsString())
	case listKind, tupleKind:
		opener, closer := "[", "]"
		if k == tupleKind && v.AsList().Len() == 1 {
			opener, closer = "(", ",)"
		} else if k == tupleKind {
			opener, closer = "(", ")"
		}
		out = append(out, opener...)
		for i, item := range v.AsList().Items {
			out = r.appendRepr(append(out, ", "[:min(2*i, 2)]...), item, depth+1)
		}
		return append(out, closer...)
	case dictKind:
		out = append(out, '{')
		for i, key := range v.AsDict().Keys {
			out = r.appendQuoted(append(out, ", "[:min(2*i, 2)]...), key)
			out = r.appendRepr(append(out, ": "...), v.AsDict().Data[key], depth+1)
		}
		return append(out, '}')
	default:
		refuse("printing %s", k)
		return nil
	}
}

// appendQuoted is Python's repr. The library's leaves characters such as U+00A0 as they are.
func (r *Renderer) appendQuoted(out []byte, s string) []byte {
	r.allocate(4 * len(s))
	r.decode(s)
	quote := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = '"'
	}
	out = append(out, byte(quote))
	for _, c := range s {
		switch {
		case c == quote || c == '\\':
			out = append(out, '\\', byte(c))
		case unicode.IsPrint(c):
			out = utf8.AppendRune(out, c)
		case c <= 0xff && c != '\n' && c != '\r' && c != '\t':
			r.spend(1)
			out = fmt.Appendf(out, `\x%02x`, c)
		default:
			out = append(out, strings.Trim(strconv.QuoteRuneToASCII(c), "'")...)
		}
	}
	return append(out, byte(quote))
}
