package template

import (
	"cmp"
	"html"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

var filters = map[string]struct {
	params string
	run    function
}{
	"default": {`default_value="" boolean=false`, orDefault},
	"length":  {"", length},
	"tojson":  {"ensure_ascii=false indent=none separators=none sort_keys=false", toJSON},
	"int":     {"default=0", toInt},
	"float":   {"default=0.0", toFloat},

	"string":     {"", onText(func(_ *Renderer, a []Value) Value { return a[0] })},
	"safe":       {"", func(r *Renderer, a []Value) Value { return r.newMarkup(r.text(a[0])) }},
	"escape":     {"", escape},
	"trim":       {"chars=none", onText(methods["strip"].run)},
	"upper":      {"", onText(recasing(upper))},
	"lower":      {"", onText(recasing(lower))},
	"capitalize": {"", onText(recasing(capitalize))},
	"title":      {"", func(r *Renderer, a []Value) Value { return recasing(titleFilter)(r, []Value{concatenate(r, a)}) }},
	"replace":    {"old new count=-1", replaceFilter},
	"indent":     {"width=4 first=false blank=false", indent},

	"list":     {"", func(r *Renderer, a []Value) Value { return r.newList(r.items(a[0])) }},
	"items":    {"", itemsFilter},
	"first":    {"", func(r *Renderer, a []Value) Value { return first(r.items(a[0])) }},
	"last":     {"", last},
	"reverse":  {"", reverse},
	"join":     {`d="" attribute=none`, joinFilter},
	"sort":     {"reverse=false case_sensitive=false attribute=none", sortFilter},
	"dictsort": {"case_sensitive=false", dictSort},
	"unique":   {"case_sensitive=false attribute=none", unique},
	"min":      {"case_sensitive=false attribute=none", extreme(false)},
	"max":      {"case_sensitive=false attribute=none", extreme(true)},
}

var filterAliases = map[string]string{"d": "default", "count": "length", "e": "escape"}

// bindFilter returns a filter, and the arguments that follow its input.
func (w *rewriter) bindFilter(name string, args arguments) (function, []expr) {
	defer w.nest()()
	switch name {
	case "map":
		if args.positional() == 0 {
			return mapFilter(pathOrDefault), args.bind(name, "attribute default=none")
		}
		run, bound := w.bindFilter(args.cutName(name))
		return mapFilter(run), bound
	case "select", "reject", "selectattr", "rejectattr":
		path := expr{code: "none"}
		if strings.HasSuffix(name, "attr") && args.positional() > 0 {
			path, args.values = args.values[0], args.values[1:]
		}
		holds := func(_ *Renderer, a []Value) bool { return a[0].IsTruthy() }
		if len(args.values) > 0 {
			var test string
			test, args = args.cutName(name)
			holds = bindTest(test, args)
		}
		return selectFilter(holds, strings.HasPrefix(name, "select")), slices.Concat([]expr{path}, args.values)
	}
	filter, ok := filters[cmp.Or(filterAliases[name], name)]
	if !ok {
		refuse("the filter %.40s", name)
	}
	return filter.run, args.bind("the filter "+name, filter.params)
}

func orDefault(_ *Renderer, args []Value) Value {
	if args[0].IsUndefined() || args[2].IsTruthy() && !args[0].IsTruthy() {
		return args[1]
	}
	return args[0]
}

func length(r *Renderer, args []Value) Value {
	n := 0
	switch v := args[0]; r.kind(v) {
	case undefinedKind:
	case stringKind, markupKind:
		r.decode(r.text(v))
		n = utf8.RuneCountInString(r.text(v))
	case listKind, tupleKind, viewKind:
		n = v.AsList().Len()
	case dictKind:
		n = v.AsDict().Len()
	default:
		fail("%s has no length", r.kind(v))
	}
	return jinja.NewInt(int64(n))
}

// onText makes a filter of a string's method. It takes any value as it would print, and a safe string stays one.
func onText(method function) function {
	return func(r *Renderer, args []Value) Value {
		if args[0].IsString() {
			return method(r, args)
		}
		result := method(r, slices.Concat([]Value{jinja.NewString(r.text(args[0]))}, args[1:]))
		if r.kind(args[0]) == markupKind {
			return r.newMarkup(result.AsString())
		}
		return result
	}
}

func escape(r *Renderer, args []Value) Value {
	if r.kind(args[0]) == markupKind {
		return args[0]
	}
	text := r.text(args[0])
	r.allocate(5 * len(text))
	r.decode(text)
	return r.newMarkup(html.EscapeString(text))
}

func replaceFilter(r *Renderer, args []Value) Value {
	texts := mapped(args[:3], func(v Value) Value { return jinja.NewString(r.text(v)) })
	return replace(r, append(texts, args[3]))
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// parseNumber is Python's float, which fails for what is no number.
func (r *Renderer) parseNumber(v Value) (float64, bool) {
	switch k := r.kind(v); {
	case k == undefinedKind:
		fail("an undefined value is no number")
	case v.IsInt():
		return float64(v.AsInt()), true
	case isNumber(v):
		return r.float(v), true
	case isText(k):
		r.spend(len(r.text(v)))
		text := strings.TrimSpace(r.text(v))
		if x, err := strconv.ParseFloat(text, 64); err == nil && decimal.MatchString(text) {
			return x, true
		}
		// Python also reads 1_000, digits of other scripts, nan and inf.
		isOdd := func(c rune) bool { return c == '_' || c >= utf8.RuneSelf || isSpace(c) && c != ' ' }
		word := strings.ToLower(strings.TrimLeft(text, "+-"))
		if decimal.MatchString(text) || strings.ContainsFunc(text, unicode.IsDigit) && strings.ContainsFunc(text, isOdd) ||
			word == "nan" || word == "inf" || word == "infinity" {
			refuse("reading %.40q as a number", text)
		}
	}
	return 0, false
}

func toFloat(r *Renderer, args []Value) Value {
	if x, ok := r.parseNumber(args[0]); ok {
		return jinja.NewFloat(x)
	}
	return args[1]
}

func toInt(r *Renderer, args []Value) Value {
	x, ok := r.parseNumber(args[0])
	switch {
	case args[0].IsInt():
		return args[0]
	case !ok || math.IsNaN(x):
		return args[1]
	case math.Abs(x) >= 1<<53:
		refuse("the filter int on %g", x)
	}
	return jinja.NewInt(int64(x))
}
