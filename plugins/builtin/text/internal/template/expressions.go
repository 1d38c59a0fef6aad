package template

import (
	"slices"
	"strconv"
	"strings"
)

// The functions here follow Jinja2's grammar, from the loosest operator to the tightest.

var constants = map[string]string{"true": "true", "True": "true", "false": "false", "False": "false", "none": "none", "None": "none"}

// list parses items with commas between them, and the closing bracket.
func (w *rewriter) list(closer string, item func()) {
	for !w.take(closer) {
		item()
		if !w.sees(closer) {
			w.expect(",")
		}
	}
}

// tuple parses one item, or several with commas.
func (w *rewriter) tuple(item func() expr) expr {
	items := []expr{item()}
	if !w.sees(",") {
		return items[0]
	}
	for w.take(",") && !w.sees(")") && !w.sees("}}") && !w.sees("%}") {
		items = append(items, item())
	}
	return w.apply((*Renderer).newTuple, items...)
}

func (w *rewriter) expression() expr {
	defer w.nest()()
	e := w.or()
	for w.take("if") {
		if condition := w.or(); w.take("else") {
			e = join("(%s if %s else %s)", e, condition, w.expression())
		} else {
			e = join("(%s if %s)", e, condition)
		}
	}
	return e
}

func (w *rewriter) or() expr {
	e := w.and()
	for w.take("or") {
		e = join("(%s or %s)", e, w.and())
	}
	return e
}

func (w *rewriter) and() expr {
	e := w.not()
	for w.take("and") {
		e = join("(%s and %s)", e, w.not())
	}
	return e
}

func (w *rewriter) not() expr {
	if !w.take("not") {
		return w.comparison()
	}
	defer w.nest()()
	return join("(not %s)", w.not())
}

func (w *rewriter) comparison() expr {
	operands := []expr{w.sum()}
	var relations []predicate
	for {
		if w.take("not", "in") {
			relations = append(relations, func(r *Renderer, args []Value) bool { return !isIn(r, args) })
		} else if slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, func(s string) bool { return w.sees(s) }) {
			relations = append(relations, tests[w.next().text].holds)
		} else if relations == nil {
			return operands[0]
		} else {
			return w.apply(compare(relations), operands...)
		}
		operands = append(operands, w.sum())
	}
}

func (w *rewriter) sum() expr {
	terms := []expr{w.concatenation()}
	added := func() expr {
		if len(terms) == 1 {
			return terms[0]
		}
		e := w.apply(add, terms...)
		e.terms = terms
		return e
	}
	for {
		if w.take("+") {
			terms = append(terms, w.concatenation())
		} else if w.take("-") {
			terms = []expr{join("(%s-%s)", w.apply(operand, added()), w.apply(operand, w.concatenation()))}
		} else {
			return added()
		}
	}
}

func (w *rewriter) concatenation() expr {
	parts := []expr{w.product()}
	for w.take("~") {
		parts = append(parts, w.product())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return w.apply(concatenate, parts...)
}

func (w *rewriter) product() expr {
	e := w.filtered()
	for {
		switch {
		case w.take("*"):
			e = w.apply(multiply, e, w.filtered())
		case w.sees("/") || w.sees("//") || w.sees("%"):
			symbol := expr{code: w.next().text}
			e = join("(%s%s%s)", w.apply(operand, e), symbol, w.apply(divisor, w.filtered()))
		case w.sees("**"):
			refuse("the operator **")
		default:
			return e
		}
	}
}

func (w *rewriter) filtered() expr {
	e := w.signed()
	for {
		if w.take("|") {
			e = w.filter(e)
		} else if w.take("is", "not") {
			e = join("(not %s)", w.test(e))
		} else if w.take("is") {
			e = w.test(e)
		} else {
			return e
		}
	}
}

func (w *rewriter) signed() expr {
	if !w.sees("-") && !w.sees("+") {
		return w.postfix()
	}
	defer w.nest()()
	sign := w.next().text
	return join("("+sign+"%s)", w.apply(operand, w.signed()))
}

func (w *rewriter) postfix() expr {
	e := w.primary()
	for {
		switch {
		case w.take("."):
			e = w.attribute(e)
		case w.take("["):
			e = w.subscript(e)
		case w.sees("("):
			args := w.arguments()
			w.members, w.assigned = append(w.members, anyMember), append(w.assigned, anyMember)
			e = w.apply(call(args.keywords, args.unpacks()), slices.Concat([]expr{e}, args.values)...)
		default:
			return e
		}
	}
}

func (w *rewriter) attribute(e expr) expr {
	if w.peek().kind == numberToken {
		return w.follow(getItem, e, w.primary())
	}
	name := w.name()
	if m, ok := methods[name]; ok && w.sees("(") {
		return w.apply(m.call(name), slices.Concat([]expr{e}, w.arguments().bind(name, m.params))...)
	}
	w.members = append(w.members, name)
	return w.apply(getAttribute(name), e)
}

func (w *rewriter) subscript(e expr) expr {
	var bounds []expr
	for len(bounds) == 0 || len(bounds) < 3 && w.take(":") {
		if w.sees(":") || len(bounds) > 0 && w.sees("]") {
			bounds = append(bounds, expr{code: "none"})
		} else {
			bounds = append(bounds, w.expression())
		}
	}
	w.expect("]")
	switch {
	case len(bounds) == 1:
		if key := bounds[0].text; key != nil {
			w.members = append(w.members, *key)
		}
		return w.follow(getItem, e, bounds[0])
	case len(bounds) == 3:
		return join("%s[%s:%s:%s]", w.apply(sliceable, e), bounds[0], bounds[1], w.apply(operand, bounds[2]))
	case bounds[1].code == "none" && strings.Trim(bounds[0].code, "0123456789") == "":
		return w.follow(dropFirst, e, bounds[0])
	}
	return join("%s[%s:%s]", w.apply(sliceable, e), bounds[0], bounds[1])
}

func (w *rewriter) primary() expr {
	var items []expr
	switch t := w.next(); {
	case t.kind == nameToken:
		return w.reference(t.text)
	case t.kind == numberToken:
		if _, err := strconv.ParseInt(t.text, 10, 64); err != nil && !strings.ContainsAny(t.text, ".eE") {
			refuse("the number %.40s", t.text)
		}
		return expr{code: t.text}
	case t.kind == stringToken:
		parts := []string{t.text}
		for w.peek().kind == stringToken {
			parts = append(parts, w.next().text)
		}
		return literal(strings.Join(parts, ""))
	case t.text == "(" && w.take(")"):
		return w.apply((*Renderer).newTuple)
	case t.text == "(":
		e := w.tuple(w.expression)
		w.expect(")")
		return e
	case t.text == "[":
		w.list("]", func() { items = append(items, w.expression()) })
		return w.apply((*Renderer).newList, items...)
	case t.text == "{":
		w.list("}", func() {
			items = append(items, w.expression())
			w.expect(":")
			items = append(items, w.expression())
		})
		return w.apply((*Renderer).newDict, items...)
	default:
		panic(failure("unexpected " + strconv.Quote(t.text)))
	}
}

func (w *rewriter) reference(name string) expr {
	if code, ok := constants[name]; ok {
		return expr{code: code}
	}
	_, bound := w.scope.read[name]
	switch {
	case name == "loop" && w.scope.loop != nil:
		return w.loopAttribute(w.scope.loop)
	case !bound && slices.Contains([]string{"self", "varargs", "kwargs", "caller", "joiner", "cycler", "lipsum"}, name):
		refuse("the name %s", name)
	case name == promptVariable:
		return w.apply(readPrompt, expr{code: w.variable(name, true)})
	}
	return expr{code: w.variable(name, true)}
}

func (w *rewriter) loopAttribute(l *loop) expr {
	if !w.take(".") {
		refuse("loop without an attribute")
	}
	name := w.name()
	e, ahead := expr{code: "loop." + name}, everything
	switch name {
	case "index", "index0", "first", "previtem":
		return e
	case "last", "nextitem":
		ahead = 1
	case "length", "revindex", "revindex0":
	default:
		refuse("loop.%.40s", name)
	}
	if !l.outermost {
		return e
	}
	return w.apply(func(r *Renderer, args []Value) Value {
		r.lookAhead(l, ahead)
		return args[0]
	}, e)
}

func (w *rewriter) filter(input expr) expr {
	name := w.name()
	run, args := w.bindFilter(name, w.arguments())
	return w.apply(run, slices.Concat([]expr{input}, args)...)
}

func (w *rewriter) test(input expr) expr {
	name, args := w.name(), w.arguments()
	if kind := w.peek().kind; args.values == nil && (kind > symbolToken || w.sees("[") || w.sees("{")) &&
		!w.sees("and") && !w.sees("or") && !w.sees("else") {
		args.values = []expr{w.postfix()}
	}
	return w.apply(bindTest(name, args).value, slices.Concat([]expr{input}, args.values)...)
}
