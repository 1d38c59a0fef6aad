package template

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// DateFunction is the global that prints Input.Now.
const DateFunction = "strftime_now"

// globals only have names. call runs them.
var globals = mapped([]string{"raise_exception", "namespace", "dict", "range", DateFunction}, func(name string) Value {
	return jinja.NewCallable(name, nil)
})

// call is f(...), whose last arguments have these keywords.
func call(keywords []string, unpacks bool) function {
	if !unpacks {
		return func(r *Renderer, args []Value) Value { return r.call(args[0], args[1:], keywords) }
	}
	return func(r *Renderer, args []Value) Value {
		named, further := keywords[:len(keywords)-1], args[len(args)-1]
		all, values := slices.Clone(named), slices.Clone(args[1:len(args)-1])
		for _, pair := range r.pairs(further) {
			keyword := pair.AsList().Get(0).AsString()
			if slices.Contains(named, keyword) {
				fail("the argument %.40s is repeated", keyword)
			}
			all, values = append(all, keyword), append(values, pair.AsList().Get(1))
		}
		return r.call(args[0], values, all)
	}
}

func (r *Renderer) call(callee Value, args []Value, keywords []string) Value {
	if o := r.object(callee); o != nil && o.kind == methodKind {
		refuse("the method %s()", o.text)
	}
	if !callee.IsCallable() {
		fail("cannot call %s; note that a template may not change a list or a dict", r.kind(callee))
	}
	switch f := callee.AsCallable(); {
	case f.Fn != nil:
		return r.callMacro(f, args, keywords)
	case f.Name == "dict":
		return r.dict(args, keywords)
	case f.Name == "namespace":
		d := r.dict(args, keywords).AsDict()
		for _, key := range d.Keys {
			checkMemberName(key)
		}
		return r.newObject(&object{kind: namespaceKind, members: d.Data}, truthy)
	case len(keywords) > 0:
		return refuse("%s() with named arguments", f.Name)
	case f.Name == "range" && len(args) >= 1 && len(args) <= 3:
		return r.newRange(args)
	case f.Name == "raise_exception" && len(args) == 1:
		return fail("%.1000s", r.text(args[0]))
	case f.Name == DateFunction && len(args) == 1:
		return r.strftime(r.str(args[0]))
	default:
		return fail("%s() has the wrong number of arguments", f.Name)
	}
}

func (r *Renderer) dict(args []Value, keywords []string) Value {
	var pairs []Value
	positional := len(args) - len(keywords)
	if positional > 1 || positional == 1 && args[0].IsUndefined() {
		fail("dict() and namespace() take one dict or one list of pairs")
	}
	if positional == 1 {
		from := args[0]
		if from.IsDict() {
			from = jinja.NewList(r.pairs(from))
		}
		for _, pair := range r.items(from) {
			pairs = append(pairs, r.unpack(pair, 2).AsList().Items...)
		}
	}
	for i, keyword := range keywords {
		pairs = append(pairs, jinja.NewString(keyword), args[positional+i])
	}
	return r.newDict(pairs)
}

func (r *Renderer) newRange(args []Value) Value {
	const longest = 100_000 // as in Jinja2's sandbox
	start, stop, step := 0, r.int(args[0]), 1
	if len(args) > 1 {
		start, stop = stop, r.int(args[1])
	}
	if len(args) > 2 {
		step = r.int(divisor(r, args[2:]))
	}
	var items []Value
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if len(items) == longest {
			fail("a range is past the limit of %d items", longest)
		}
		items = append(items, jinja.NewInt(int64(i)))
	}
	return r.newView(items)
}

// timeLayouts has Go's form of each of strftime's directives, in the C locale. Python's datetime.now() has no zone.
var timeLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "-m": "1", "d": "02", "-d": "2", "e": "_2", "j": "002", "B": "January", "b": "Jan",
	"A": "Monday", "a": "Mon", "H": "15", "I": "03", "M": "04", "S": "05", "p": "PM", "F": "2006-01-02", "T": "15:04:05",
	"Z": "", "z": "", "%": "%",
}

func (r *Renderer) strftime(format string) Value {
	r.allocate(5 * len(format))
	r.spend(len(format))
	var out []byte
	for {
		text, rest, found := strings.Cut(format, "%")
		out = append(out, text...)
		if !found {
			return jinja.NewString(string(out))
		}
		directive := rest[:runeOffset(rest, 1)]
		if directive == "-" {
			directive = rest[:runeOffset(rest, 2)]
		}
		layout, ok := timeLayouts[directive]
		if !ok {
			refuse("%s with %s", DateFunction, strconv.Quote("%"+directive))
		}
		out, format = r.in.Now.AppendFormat(out, layout), rest[len(directive):]
	}
}
