package template

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// attributes has the public attributes of Python's types. Jinja2 finds them as x.name before a dict's key, and as
// x['name'] after it. So `schema.items` is a method, whatever the schema has.
var attributes = map[kind][]string{
	dictKind:  strings.Fields("copy fromkeys get items keys values"),
	listKind:  strings.Fields("copy count index"),
	tupleKind: strings.Fields("count index"),
	stringKind: strings.Fields(`capitalize casefold center count encode endswith expandtabs find format format_map index isalnum
		isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join ljust lower
		lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split splitlines
		startswith strip swapcase title translate upper zfill`),
}

// The sandbox makes a method that would change a dict undefined.
var dictMutators = strings.Fields("clear pop popitem setdefault update")

var numberAttributes = strings.Fields(`as_integer_ratio bit_count bit_length conjugate denominator from_bytes fromhex hex imag
	is_integer numerator real to_bytes`)

// getAttribute is x.name.
func getAttribute(name string) function {
	if strings.HasPrefix(name, "__") {
		refuse("the attribute %.40s", name)
	}
	isKey := !slices.Contains(attributes[dictKind], name) && !slices.Contains(dictMutators, name)
	return func(r *Renderer, args []Value) Value {
		if isKey && args[0].IsDict() {
			r.scan(name)
			return args[0].AsDict().Data[name]
		}
		return r.attribute(args[0], name)
	}
}

// attribute looks at all but a dict's keys.
func (r *Renderer) attribute(v Value, name string) Value {
	r.scan(name)
	switch k := r.kind(v); k {
	case undefinedKind:
		return fail("an undefined value has no attribute %.40q", name)
	case namespaceKind:
		r.readState()
		return r.object(v).members[name]
	case dictKind, listKind, tupleKind, stringKind:
		if slices.Contains(attributes[k], name) {
			return r.newObject(&object{kind: methodKind, text: name}, truthy)
		}
	case noneKind, methodKind:
	default:
		if !isNumber(v) || slices.Contains(numberAttributes, name) {
			refuse("the attribute %.40q of %s", name, k)
		}
	}
	return Value{}
}

// getItem is x[key].
func getItem(r *Renderer, args []Value) Value { return r.item(args[0], args[1]) }

func (r *Renderer) item(v, key Value) Value {
	if key.IsString() {
		if v.IsDict() {
			if found, ok := v.AsDict().Get(r.str(key)); ok {
				return found
			}
		}
		return r.attribute(v, key.AsString())
	}
	switch k := r.kind(v); {
	case k == undefinedKind:
		return fail("an undefined value has no items")
	case k == viewKind || k == markupKind || r.kind(key) == markupKind:
		return refuse("indexing %s by %s", k, r.kind(key))
	case !key.IsInt() && !key.IsBool():
	case k == listKind || k == tupleKind:
		i, items := r.int(key), v.AsList().Items
		if i < 0 {
			i += len(items)
			r.see(v, everything)
		}
		r.see(v, i+1)
		if i >= 0 && i < len(items) {
			return items[i]
		}
	case k == stringKind:
		i, s := r.int(key), v.AsString()
		r.decode(s)
		if i < 0 {
			i += utf8.RuneCountInString(s)
		}
		if s = s[runeOffset(s, i):]; i >= 0 && s != "" {
			return jinja.NewString(s[:runeOffset(s, 1)])
		}
	}
	return Value{}
}

// path follows the attribute argument of a filter, such as "function.name".
func (r *Renderer) path(v, path Value) Value {
	if path.IsNone() {
		return v
	}
	if !path.IsString() {
		return r.item(v, path)
	}
	for part := range strings.SplitSeq(path.AsString(), ".") {
		r.spend(1)
		if n, err := strconv.ParseUint(part, 10, 31); err == nil {
			v = r.item(v, jinja.NewInt(int64(n)))
		} else {
			v = r.item(v, jinja.NewString(part))
		}
	}
	return v
}

func checkMemberName(name string) {
	if strings.HasPrefix(name, "_") {
		fail("a namespace cannot have %.40s, which starts with an underscore", name)
	}
}

func (r *Renderer) setMember(namespace Value, name string, v Value) Value {
	if k := r.kind(namespace); k != namespaceKind {
		fail("cannot set an attribute of %s, only of a namespace", k)
	}
	r.scan(name)
	members := r.object(namespace).members
	if _, ok := members[name]; !ok {
		r.allocate(2 * valueSize)
	}
	members[name] = v
	return Value{}
}
