// Package template renders chat templates as transformers does, or says what it cannot render.
//
// github.com/ardanlabs/jinja runs them. That library has no limits, and is lenient where Python is strict: it adds
// a string to None, and looks into undefined values. It has no hooks either. So Compile rewrites the source. The
// library keeps the control flow, the scopes and the macros, and each operation on values becomes a call of a
// function here, which checks its operands and counts its work.
package template

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// The limits on a template. They count work and not time, so a sample fails on every machine or on none.
const (
	MaxSource = 1 << 20
	// maxNesting bounds blocks, brackets, macro calls and values within one another, and maxChain the operations
	// of one expression that wait for one another. Together they keep a stack under about 50 MiB.
	maxNesting = 64
	maxChain   = 200
	// maxSteps is for all renders of one conversation. A step takes about 100 ns.
	maxSteps     = 1 << 25
	bytesPerStep = 128
	entrySteps   = 16 // of a loop or a macro
	// One render may make baseBytes of strings and lists, and bytesPerByte for each byte of the conversation.
	baseBytes, bytesPerByte = 32 << 20, 64
	// Its output has a lower limit, as the tokenizer takes far more for each byte.
	baseOutput, outputPerByte = 2 << 20, 8
)

// Value is what a template works on.
type Value = jinja.Value

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	// MarksLoss says that it has a {% generation %} block.
	MarksLoss bool

	compiled   *jinja.Template
	operations []operation
	steps      int // that the library takes outside loops and macros
	// names maps the template's variables to those of the rewritten source, where they can hide nothing of ours.
	names  map[string]string
	macros map[string]*macro
	// hidden has the variables that Jinja2 would not take from the caller, as it does not where a scope
	// assigns one that only an inner scope has read so far.
	hidden map[string]bool
}

// operation is one call in the rewritten source.
type operation struct {
	run  function
	line int
	// followsMessages says that run itself reports how much of the conversation it looks at.
	followsMessages bool
}

type function func(r *Renderer, args []Value) Value

type macro struct {
	params []string
	steps  int
}

// Compile checks and compiles a template.
func Compile(source string) (t *Template, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("it is past the limit of %d KiB for a template", MaxSource>>10)
	}
	if !utf8.ValidString(source) {
		return nil, errors.New("it is not valid UTF-8")
	}
	w := &rewriter{Template: &Template{names: map[string]string{}, macros: map[string]*macro{}, hidden: map[string]bool{}}}
	defer catch(&err, &w.line)
	w.tokens = scan(source, &w.line)
	if w.compiled, err = jinja.Compile(w.rewrite()); err != nil {
		return nil, err
	}
	return w.Template, nil
}

// Uses reports whether the template names a variable or a global function.
func (t *Template) Uses(name string) bool { return t.names[name] != "" }

// failure is the panic that ends a compilation or a render at once, from any depth of the library's calls.
type failure string

func fail(format string, args ...any) Value { panic(failure(fmt.Sprintf(format, args...))) }

// refuse fails on something that Jinja2 may well accept.
func refuse(format string, args ...any) Value { return fail(format+" is not supported", args...) }

func catch(err *error, line *int) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %s", *line, r)
	default:
		panic(r)
	}
}
