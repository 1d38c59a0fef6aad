package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// dispatcher is the one function that the rewritten source calls. Its first argument numbers the operation.
const dispatcher = "F"

// rewriter writes a template again as it parses it.
type rewriter struct {
	*Template
	tokens   []token
	at, line int
	out      strings.Builder
	nesting  int
	scope    *scope
	// members lists the names after a dot, and assigned those that a namespace is given, as they come.
	members, assigned []string
	macroAssigns      map[string]bool
}

// scope is the template, or the body of a loop, a macro or a block that captures its output.
type scope struct {
	// captured says that output here becomes a value, and so does not go straight to the Renderer's.
	captured bool
	loop     *loop
	// canBreak says that this is the loop's own body.
	canBreak, inGeneration, top bool
	conditions                  int
	// read tells, for each name that the scope has met, whether it first read it. innerRead is for scopes within it.
	read, innerRead map[string]bool
}

type loop struct {
	// outermost says that the loop runs at most once, and writes straight to the output.
	outermost bool
	breaks    bool
	steps     int // of one iteration
}

// expr is a rewritten expression, which binds as tightly as a name does.
type expr struct {
	code  string
	depth int
	// text is set for a string literal, and terms for a sum.
	text  *string
	terms []expr
}

func (w *rewriter) rewrite() string {
	w.scope = &scope{top: true, read: map[string]bool{}, innerRead: map[string]bool{}}
	w.macroAssigns = map[string]bool{}
	w.body()
	w.steps = w.stepsSince(0)
	return w.out.String()
}

func (w *rewriter) peek() token { return w.tokens[w.at] }

func (w *rewriter) next() token {
	t := w.peek()
	w.at, w.line = min(w.at+1, len(w.tokens)-1), t.line
	return t
}

// sees reports whether the next tokens are these symbols or words.
func (w *rewriter) sees(words ...string) bool {
	return slices.EqualFunc(w.tokens[w.at:min(w.at+len(words), len(w.tokens))], words, func(t token, word string) bool {
		return t.text == word && (t.kind == symbolToken || t.kind == nameToken)
	})
}

func (w *rewriter) take(words ...string) bool {
	if !w.sees(words...) {
		return false
	}
	for range words {
		w.next()
	}
	return true
}

func (w *rewriter) expect(word string) {
	if !w.take(word) {
		fail("expected %s, not %.40q", word, w.next().text)
	}
}

func (w *rewriter) name() string {
	t := w.next()
	if t.kind != nameToken {
		fail("expected a name, not %.40q", t.text)
	}
	return t.text
}

// nest counts a level of the parser's own recursion, until the result is called.
func (w *rewriter) nest() func() {
	if w.nesting++; w.nesting > maxNesting {
		fail("blocks and brackets are nested past the limit of %d", maxNesting)
	}
	return func() { w.nesting-- }
}

func (w *rewriter) write(format string, args ...any) { fmt.Fprintf(&w.out, format, args...) }

// variable notes a use of a name, and returns the name that the library sees.
func (w *rewriter) variable(name string, reads bool) string {
	if _, met := w.scope.read[name]; !met {
		w.scope.read[name] = reads
		if !reads && w.scope.innerRead[name] && w.scope.conditions == 0 {
			w.hidden[name] = true
		}
	}
	return w.rename(name)
}

func (w *rewriter) rename(name string) string {
	if w.names[name] == "" {
		w.names[name] = "v" + strconv.Itoa(len(w.names))
	}
	return w.names[name]
}

// within runs parse in a new scope, which starts as inner says.
func (w *rewriter) within(inner scope, parse func()) {
	outer := w.scope
	inner.read, inner.innerRead = map[string]bool{}, map[string]bool{}
	inner.captured = inner.captured || outer.captured
	inner.inGeneration = inner.inGeneration || outer.inGeneration
	w.scope = &inner
	parse()
	w.scope = outer
	for name := range inner.innerRead {
		if _, met := inner.read[name]; !met {
			outer.innerRead[name] = true
		}
	}
	for name, first := range inner.read {
		outer.innerRead[name] = outer.innerRead[name] || first
	}
}

// join puts operands into a format.
func join(format string, operands ...expr) expr {
	codes, depth := make([]any, len(operands)), 0
	for i, operand := range operands {
		codes[i], depth = operand.code, max(depth, operand.depth+1)
	}
	if depth > maxChain {
		fail("an expression is past the limit of %d operations in a row", maxChain)
	}
	return expr{code: fmt.Sprintf(format, codes...), depth: depth}
}

// apply returns a call of run.
func (w *rewriter) apply(run function, operands ...expr) expr {
	w.operations = append(w.operations, operation{run: run, line: w.line})
	return join(dispatcher+"("+strconv.Itoa(len(w.operations)-1)+strings.Repeat(",%s", len(operands))+")", operands...)
}

// follow is apply for a function that reports how much of the conversation it looks at.
func (w *rewriter) follow(run function, operands ...expr) expr {
	call := w.apply(run, operands...)
	w.operations[len(w.operations)-1].followsMessages = true
	return call
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func literal(text string) expr { return expr{code: `"` + quoter.Replace(text) + `"`, text: &text} }
