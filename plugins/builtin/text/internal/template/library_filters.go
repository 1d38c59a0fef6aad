package template

import (
	"encoding/json"
	"fmt"

	"github.com/ardanlabs/jinja"
)

// The library's filters that are right once their arguments and the size of their results are checked.
var (
	libraryToJSON   = mustCompile("{{a|tojson(b, c, d, e)}}")
	libraryIndent   = mustCompile("{{a|indent(b, c, d)}}")
	libraryFromJSON = mustCompile("{{b(a|fromjson)}}")
)

func mustCompile(source string) *jinja.Template {
	t, err := jinja.Compile(source)
	if err != nil {
		panic(err)
	}
	return t
}

func runFilter(filter *jinja.Template, args ...Value) (string, error) {
	variables := make(map[string]Value, len(args))
	for i, arg := range args {
		variables["abcde"[i:i+1]] = arg
	}
	return filter.RenderValues(variables)
}

func (r *Renderer) delegate(filter *jinja.Template, args []Value) Value {
	r.spend(16)
	text, err := runFilter(filter, args...)
	if err != nil {
		fail("%v", err)
	}
	return jinja.NewString(text)
}

// width is the size of one indentation, which is a string or a number of spaces.
func (r *Renderer) width(indentation Value) int {
	if indentation.IsString() {
		return len(indentation.AsString())
	}
	return max(r.int(indentation), 0)
}

func indent(r *Renderer, args []Value) Value {
	text := r.str(args[0])
	r.spend(len(text) / 4)
	lines := 1
	for _, c := range text {
		if isSpace(c) && c != ' ' {
			lines++
		}
	}
	r.allocate(2*len(text) + lines*(valueSize+r.width(args[1])))
	return r.delegate(libraryIndent, args)
}

func toJSON(r *Renderer, args []Value) Value {
	indentation, separators := 0, 4
	if !args[2].IsNone() {
		indentation = r.width(args[2])
	}
	if !args[3].IsNone() {
		for _, separator := range r.items(args[3]) {
			separators += len(r.str(separator))
		}
	}
	r.allocate(indentation)
	r.checkJSON(args[0], 0, indentation, separators)
	if r.kind(args[0]) == markupKind {
		args[0] = jinja.NewString(r.text(args[0]))
	}
	return r.delegate(libraryToJSON, args)
}

// checkJSON fails where json.dumps would, and counts the most that v can take.
func (r *Renderer) checkJSON(v Value, depth, indentation, separators int) {
	checkDepth(depth)
	r.spend(2)
	r.allocate(valueSize + separators + 2*depth*indentation)
	switch k := r.kind(v); {
	case k == stringKind || k == markupKind && depth == 0:
		r.allocate(6 * len(r.text(v)))
		r.decode(r.text(v))
	case k == listKind || k == tupleKind:
		for _, item := range v.AsList().Items {
			r.checkJSON(item, depth+1, indentation, separators)
		}
	case k == dictKind:
		for _, key := range v.AsDict().Keys {
			r.allocate(6 * len(key))
			r.checkJSON(v.AsDict().Data[key], depth+1, indentation, separators)
		}
	case k != noneKind && !isNumber(v):
		fail("tojson cannot write %s", k)
	}
}

// ParseJSON is Python's json.loads.
func ParseJSON(text string) (v Value, err error) {
	// This bounds the nesting, as the library's parser does not.
	if !json.Valid([]byte(text)) {
		return v, fmt.Errorf("%.40q is not valid JSON", text)
	}
	keep := jinja.NewCallable("keep", func(args []Value, _ map[string]Value) (Value, error) {
		v = args[0]
		return Value{}, nil
	})
	_, err = runFilter(libraryFromJSON, jinja.NewString(text), keep)
	return v, err
}
