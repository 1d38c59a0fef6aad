package template

import (
	"slices"
	"strings"
)

// body rewrites statements up to one of the ends, and returns that, with its tag still open.
func (w *rewriter) body(ends ...string) string {
	defer w.nest()()
	for {
		switch t := w.next(); {
		case t.kind == endToken && len(ends) == 0:
			return ""
		case t.kind == endToken:
			fail("{%% %s %%} is missing", ends[len(ends)-1])
		case t.kind == textToken:
			w.print(literal(t.text))
		case t.text == "{{":
			w.print(w.tuple(w.expression))
			w.expect("}}")
		default:
			keyword := w.name()
			if slices.Contains(ends, keyword) {
				return keyword
			}
			w.statement(keyword)
			w.expect("%}")
		}
	}
}

// block ends a statement's tag, and rewrites its body.
func (w *rewriter) block(ends ...string) string {
	w.take(":")
	w.expect("%}")
	return w.body(ends...)
}

// scopedBlock is block for a body whose assignments end with it. The library has a scope for a filter's body.
func (w *rewriter) scopedBlock(inner scope, end string) {
	w.write("{%%filter safe%%}")
	w.within(inner, func() { w.block(end) })
	w.write("{%%endfilter%%}")
}

// capture rewrites a block, and returns its output.
func (w *rewriter) capture(inner scope, end string) expr {
	inner.captured, inner.loop = true, w.scope.loop
	w.write("{%%set captured%%}")
	w.scopedBlock(inner, end)
	w.write("{%%endset%%}")
	return expr{code: "captured"}
}

// run writes a statement that evaluates e. What that gives is printed, which is nothing if it is undefined.
func (w *rewriter) run(e expr) { w.write("{{%s}}", e.code) }

func (w *rewriter) print(e expr) {
	switch {
	case w.scope.captured:
		w.run(w.apply(concatenate, e))
	case e.terms != nil:
		w.run(w.apply(writeSum, e.terms...))
	default:
		w.run(w.apply(writeValue, e))
	}
}

func (w *rewriter) statement(keyword string) {
	switch keyword {
	case "if":
		w.ifStatement()
	case "for":
		w.forStatement()
	case "set":
		w.setStatement()
	case "macro":
		w.macroStatement()
	case "generation":
		w.generationStatement()
	case "break", "continue":
		if !w.scope.canBreak {
			refuse("{%% %s %%} outside a loop's own body", keyword)
		}
		w.scope.loop.breaks = true
		w.write("{%%%s%%}", keyword)
	case "include", "import", "from", "extends":
		fail("{%% %s %%} is not allowed, as a template reads no file", keyword)
	default:
		if strings.HasPrefix(keyword, "end") || keyword == "else" || keyword == "elif" {
			fail("unexpected {%% %.40s %%}", keyword)
		}
		refuse("{%% %.40s %%}", keyword)
	}
}

func (w *rewriter) ifStatement() {
	w.scope.conditions++
	keyword := "if"
	for keyword == "if" || keyword == "elif" {
		w.write("{%%%s %s%%}", keyword, w.tuple(w.or).code)
		keyword = w.block("elif", "else", "endif")
	}
	if keyword == "else" {
		w.write("{%%else%%}")
		w.block("endif")
	}
	w.write("{%%endif%%}")
	w.scope.conditions--
}

// targets parses the names that a statement assigns.
func (w *rewriter) targets() []string {
	bracketed := w.take("(")
	names := []string{w.name()}
	for w.take(",") {
		names = append(names, w.name())
	}
	if bracketed {
		w.expect(")")
	}
	return names
}

func (w *rewriter) assign(names ...string) string {
	renamed := make([]string, len(names))
	for i, name := range names {
		if _, isConstant := constants[name]; isConstant || name == "loop" {
			refuse("assigning to %s", name)
		}
		renamed[i] = w.variable(name, false)
	}
	return strings.Join(renamed, ",")
}

// stepsSince is the cost of the library's own work on the tokens from start on, which no operation counts.
func (w *rewriter) stepsSince(start int) int { return 4 + (w.at-start)/16 }

func (w *rewriter) forStatement() {
	start, names := w.at, w.targets()
	if len(names) > 2 {
		refuse("a loop with more than two variables")
	}
	w.expect("in")
	sequence := w.tuple(w.or)
	l := &loop{outermost: w.scope.top && !w.sees("if")}
	items := w.follow(func(r *Renderer, args []Value) Value { return r.startLoop(l, args[0], len(names)) }, sequence)
	var filtered []string
	w.within(scope{loop: w.scope.loop}, func() {
		w.write("{%%for %s in %s", w.assign(names...), items.code)
		if before := len(w.members); w.take("if") {
			w.write(" if %s", w.expression().code)
			filtered = w.members[before:]
		}
		w.write("%%}")
	})
	if w.sees("recursive") {
		refuse("a recursive loop")
	}
	if l.outermost {
		w.run(w.apply(func(r *Renderer, _ []Value) Value { return r.nextIteration(l) }))
	}
	end, before := "", len(w.assigned)
	w.within(scope{loop: l, canBreak: true}, func() {
		w.assign(names...)
		end = w.block("else", "endfor")
	})
	l.steps = w.stepsSince(start)
	w.checkLoopCondition(filtered, w.assigned[before:])
	if end == "else" {
		if l.breaks {
			refuse("{%% else %%} in a loop that has {%% break %%} or {%% continue %%}")
		}
		w.write("{%%else%%}")
		w.scopedBlock(scope{loop: w.scope.loop}, "endfor")
	}
	w.write("{%%endfor%%}")
	if l.outermost {
		w.run(w.apply(func(r *Renderer, _ []Value) Value { return r.endLoop(l) }))
	}
}

// anyMember stands for those that a macro may read or assign.
const anyMember = "*"

// checkLoopCondition refuses a condition that the body can change. Jinja2 tests each item as the loop reaches it,
// and the library tests them all first.
func (w *rewriter) checkLoopCondition(read, assigned []string) {
	if len(read) > maxChain {
		fail("a loop's condition is past the limit of %d operations", maxChain)
	}
	for _, member := range read {
		if slices.ContainsFunc(assigned, func(other string) bool {
			return other == member || member == anyMember || other == anyMember && w.macroAssigns[member]
		}) {
			refuse("a loop whose body changes what its condition reads")
		}
	}
}

func (w *rewriter) setStatement() {
	names, member := w.targets(), ""
	if len(names) == 1 && w.take(".") {
		member = w.name()
	}
	var value expr
	if w.take("=") {
		value = w.tuple(w.expression)
	} else {
		value = w.capture(scope{}, "endset")
	}
	if member != "" {
		checkMemberName(member)
		w.assigned = append(w.assigned, member)
		w.macroAssigns[member] = w.macroAssigns[member] || w.scope.captured
		set := func(r *Renderer, args []Value) Value { return r.setMember(args[0], member, args[1]) }
		w.run(w.apply(set, expr{code: w.variable(names[0], true)}, value))
		return
	}
	if len(names) > 1 {
		value = w.apply(func(r *Renderer, args []Value) Value { return r.unpack(args[0], len(names)) }, value)
	}
	w.write("{%%set %s=%s%%}", w.assign(names...), value.code)
}

func (w *rewriter) macroStatement() {
	start, name, m := w.at, w.name(), &macro{}
	if w.scope.loop != nil {
		refuse("a macro inside a loop")
	}
	// A macro keeps its scope alive, so each is charged for one.
	w.run(w.apply(func(r *Renderer, _ []Value) Value {
		r.allocate(2 * valueSize * len(w.names))
		return Value{}
	}))
	renamed := w.assign(name)
	w.write("{%%macro %s(", renamed)
	w.within(scope{captured: true}, func() {
		w.expect("(")
		w.list(")", func() {
			m.params = append(m.params, w.name())
			w.write("%s", w.assign(m.params[len(m.params)-1]))
			if w.take("=") {
				w.write("=%s", w.expression().code)
			}
			w.write(",")
		})
		w.write(")%%}")
		w.block("endmacro")
	})
	w.write("{%%endmacro%%}")
	m.steps = w.stepsSince(start)
	if earlier := w.macros[renamed]; earlier != nil {
		if !slices.Equal(earlier.params, m.params) {
			refuse("a second macro %.40s with other parameters", name)
		}
		m.steps = max(m.steps, earlier.steps)
	}
	w.macros[renamed] = m
}

func (w *rewriter) generationStatement() {
	if w.scope.inGeneration {
		refuse("{%% generation %%} inside another")
	}
	w.MarksLoss = true
	if w.scope.captured {
		w.run(w.apply(markCaptured, w.capture(scope{inGeneration: true}, "endgeneration")))
		return
	}
	w.run(w.apply(startSpan))
	w.scopedBlock(scope{loop: w.scope.loop, inGeneration: true}, "endgeneration")
	w.run(w.apply(endSpan))
}
