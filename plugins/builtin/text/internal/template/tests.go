package template

import (
	"cmp"
	"slices"

	"github.com/ardanlabs/jinja"
)

// predicate is one of Jinja's tests, as in `x is string`.
type predicate func(r *Renderer, args []Value) bool

func (p predicate) value(r *Renderer, args []Value) Value { return jinja.NewBool(p(r, args)) }

var tests = map[string]struct {
	arguments int
	holds     predicate
}{
	"defined":   {0, func(_ *Renderer, a []Value) bool { return !a[0].IsUndefined() }},
	"undefined": {0, isKind(undefinedKind)},
	"none":      {0, isKind(noneKind)},
	"boolean":   {0, isKind(boolKind)},
	"integer":   {0, isKind(intKind)},
	"float":     {0, isKind(floatKind)},
	"number":    {0, isKind(intKind, floatKind, boolKind)},
	"string":    {0, isKind(stringKind, markupKind)},
	"mapping":   {0, isKind(dictKind)},
	"iterable":  {0, isKind(stringKind, listKind, dictKind, undefinedKind, tupleKind, markupKind, viewKind, generatorKind)},
	"sequence":  {0, isSequence},
	"callable":  {0, isKind(functionKind, methodKind, undefinedKind)},
	"true":      {0, func(_ *Renderer, a []Value) bool { return a[0].IsBool() && a[0].AsBool() }},
	"false":     {0, func(_ *Renderer, a []Value) bool { return a[0].IsBool() && !a[0].AsBool() }},
	"odd":       {0, func(r *Renderer, a []Value) bool { return r.int(a[0])%2 != 0 }},
	"even":      {0, func(r *Renderer, a []Value) bool { return r.int(a[0])%2 == 0 }},

	"divisibleby": {1, func(r *Renderer, a []Value) bool { return r.int(a[0])%r.int(divisor(r, a[1:])) == 0 }},
	"sameas":      {1, isSame},
	"in":          {1, isIn},
	"==":          {1, func(r *Renderer, a []Value) bool { return r.equal(a[0], a[1], 0) }},
	"!=":          {1, func(r *Renderer, a []Value) bool { return !r.equal(a[0], a[1], 0) }},
	"<":           {1, func(r *Renderer, a []Value) bool { return r.order(a[0], a[1]) < 0 }},
	"<=":          {1, func(r *Renderer, a []Value) bool { return r.order(a[0], a[1]) <= 0 }},
	">":           {1, func(r *Renderer, a []Value) bool { return r.order(a[0], a[1]) > 0 }},
	">=":          {1, func(r *Renderer, a []Value) bool { return r.order(a[0], a[1]) >= 0 }},
}

var testAliases = map[string]string{
	"eq": "==", "equalto": "==", "ne": "!=", "lt": "<", "lessthan": "<", "le": "<=", "gt": ">", "greaterthan": ">", "ge": ">=",
}

func bindTest(name string, args arguments) predicate {
	test, ok := tests[cmp.Or(testAliases[name], name)]
	if !ok {
		refuse("the test %.40s", name)
	}
	if len(args.values) != test.arguments || args.keywords != nil {
		fail("the test %s takes %d arguments", name, test.arguments)
	}
	return test.holds
}

func isKind(kinds ...kind) predicate {
	return func(r *Renderer, args []Value) bool { return slices.Contains(kinds, r.kind(args[0])) }
}

func isSequence(r *Renderer, args []Value) bool {
	k := r.kind(args[0])
	if k == viewKind {
		refuse("the test sequence on %s", k)
	}
	return isText(k) || k == listKind || k == dictKind || k == undefinedKind || k == tupleKind
}

func isSame(r *Renderer, args []Value) bool {
	a, b := args[0], args[1]
	if r.kind(a) != r.kind(b) {
		return false
	}
	if !a.IsBool() && !a.IsNone() {
		refuse("the test sameas on %s", r.kind(a))
	}
	return a.Equals(b)
}
