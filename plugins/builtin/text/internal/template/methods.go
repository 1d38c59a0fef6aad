package template

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// method is one of a string or a dict. Its function gets that first.
type method struct {
	of     kind
	params string
	run    function
}

var methods = map[string]method{
	"get":    {dictKind, "key default=none", get},
	"items":  {dictKind, "", func(r *Renderer, a []Value) Value { return r.newView(r.pairs(a[0])) }},
	"keys":   {dictKind, "", func(r *Renderer, a []Value) Value { return r.newView(r.items(a[0])) }},
	"values": {dictKind, "", values},

	"strip":      {stringKind, "chars=none", stripping(strings.TrimFunc)},
	"lstrip":     {stringKind, "chars=none", stripping(strings.TrimLeftFunc)},
	"rstrip":     {stringKind, "chars=none", stripping(strings.TrimRightFunc)},
	"startswith": {stringKind, "prefix", hasAffix(strings.HasPrefix)},
	"endswith":   {stringKind, "suffix", hasAffix(strings.HasSuffix)},
	"split":      {stringKind, "sep=none maxsplit=-1", split},
	"replace":    {stringKind, "old new count=-1", replace},
	"find":       {stringKind, "sub", finding(strings.Index)},
	"rfind":      {stringKind, "sub", finding(strings.LastIndex)},
	"join":       {stringKind, "iterable", joinStrings},
	"format":     {stringKind, "value", format},
	"upper":      {stringKind, "", recasing(upper)},
	"lower":      {stringKind, "", recasing(lower)},
	"capitalize": {stringKind, "", recasing(capitalize)},
	"title":      {stringKind, "", recasing(titleMethod)},
}

func (m method) call(name string) function {
	return func(r *Renderer, args []Value) Value {
		if k := r.kind(args[0]); k != m.of {
			fail("cannot call %s() on %s", name, k)
		}
		return m.run(r, args)
	}
}

func get(r *Renderer, args []Value) Value {
	if v, ok := r.lookup(args[0].AsDict(), args[1]); ok {
		return v
	}
	return args[2]
}

func (r *Renderer) pairs(v Value) []Value {
	if !v.IsDict() {
		fail("%s has no items, as it is no dict", r.kind(v))
	}
	return mapped(r.items(v), func(key Value) Value { return r.newTuple([]Value{key, v.AsDict().Data[r.str(key)]}) })
}

func values(r *Renderer, args []Value) Value {
	return r.newView(mapped(r.items(args[0]), func(key Value) Value { return args[0].AsDict().Data[r.str(key)] }))
}

func stripping(trim func(string, func(rune) bool) string) function {
	return func(r *Renderer, args []Value) Value {
		s, strips := args[0].AsString(), isSpace
		if !args[1].IsNone() {
			chars := r.str(args[1])
			strips = func(c rune) bool {
				r.spend(1 + len(chars)/bytesPerStep)
				return strings.ContainsRune(chars, c)
			}
		}
		stripped := trim(s, strips)
		r.decode(s[len(stripped):])
		return jinja.NewString(stripped)
	}
}

func hasAffix(has func(s, affix string) bool) function {
	return func(r *Renderer, args []Value) Value {
		affixes := args[1:]
		if r.kind(args[1]) == tupleKind {
			affixes = r.items(args[1])
		}
		return jinja.NewBool(slices.ContainsFunc(affixes, func(affix Value) bool { return has(args[0].AsString(), r.str(affix)) }))
	}
}

func split(r *Renderer, args []Value) Value {
	s, cuts := args[0].AsString(), r.int(args[2])
	r.decode(s)
	var parts []Value
	keep := func(part string) {
		r.allocate(2 * valueSize)
		parts = append(parts, jinja.NewString(part))
	}
	if args[1].IsNone() {
		for s = strings.TrimLeftFunc(s, isSpace); s != ""; cuts-- {
			end := strings.IndexFunc(s, isSpace)
			if end < 0 || cuts == 0 {
				end = len(s)
			}
			keep(s[:end])
			s = strings.TrimLeftFunc(s[end:], isSpace)
		}
		return jinja.NewList(parts)
	}
	separator := r.str(args[1])
	if separator == "" {
		fail("split() has an empty separator")
	}
	for ; cuts != 0; cuts-- {
		part, rest, found := strings.Cut(s, separator)
		if !found {
			break
		}
		keep(part)
		s = rest
	}
	keep(s)
	return jinja.NewList(parts)
}

func replace(r *Renderer, args []Value) Value {
	s, old, replacement := args[0].AsString(), r.str(args[1]), r.str(args[2])
	r.decode(s)
	if n := strings.Count(s, old); n > 0 {
		r.spend(n)
		r.allocate(len(s) + n*len(replacement))
	}
	return jinja.NewString(strings.Replace(s, old, replacement, r.int(args[3])))
}

func finding(index func(s, sub string) int) function {
	return func(r *Renderer, args []Value) Value {
		s := args[0].AsString()
		r.decode(s)
		at := index(s, r.str(args[1]))
		if at > 0 {
			at = utf8.RuneCountInString(s[:at])
		}
		return jinja.NewInt(int64(at))
	}
}

func joinStrings(r *Renderer, args []Value) Value {
	items := r.items(args[1])
	if !allStrings(items) {
		fail("join() takes only strings")
	}
	return r.join(items, args[0])
}

func (r *Renderer) join(items []Value, separator Value) Value {
	parts := make([]Value, 0, 2*len(items))
	for _, item := range items {
		parts = append(parts, separator, item)
	}
	return concatenate(r, parts[min(1, len(parts)):])
}

// format takes one value for one {}.
func format(r *Renderer, args []Value) Value {
	before, after, found := strings.Cut(r.str(args[0]), "{}")
	if !found || strings.ContainsAny(before, "{}") || strings.ContainsAny(after, "{}") {
		refuse("format() on other than one plain {}")
	}
	return concatenate(r, []Value{jinja.NewString(before), args[1], jinja.NewString(after)})
}

func recasing(change func(string) string) function {
	return func(r *Renderer, args []Value) Value {
		s := args[0].AsString()
		r.allocate(3 * len(s))
		r.spend(len(s) / 2)
		return jinja.NewString(change(s))
	}
}

func isASCII(s string) bool { return utf8.RuneCountInString(s) == len(s) }

// Package strings maps one character to one, but Python's ß becomes SS.
func upper(s string) string {
	if isASCII(s) {
		return strings.ToUpper(s)
	}
	return cases.Upper(language.Und).String(s)
}

func lower(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return cases.Lower(language.Und).String(s)
}

func capitalize(s string) string {
	first := s[:runeOffset(s, 1)]
	if isASCII(first) {
		return upper(first) + lower(s)[len(first):]
	}
	return cases.Title(language.Und).String(first) + lower(s)[len(lower(first)):]
}

// The method and the filter differ in where a word starts.
func titleMethod(s string) string {
	return title(s, func(c rune) bool { return !unicode.IsLetter(c) })
}

func titleFilter(s string) string {
	return title(s, func(c rune) bool { return isSpace(c) || strings.ContainsRune("-({[<", c) })
}

func title(s string, separates func(rune) bool) string {
	if !isASCII(s) {
		refuse("title on text that is not ASCII")
	}
	before := ' '
	return strings.Map(func(c rune) rune {
		change := unicode.ToLower
		if separates(before) {
			change = unicode.ToUpper
		}
		before = c
		return change(c)
	}, s)
}
