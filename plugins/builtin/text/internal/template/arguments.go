package template

import (
	"slices"
	"strings"
)

// arguments are those of a call. The last values belong to the keywords.
type arguments struct {
	values   []expr
	keywords []string
}

// arguments parses a call's brackets, if any come next.
func (w *rewriter) arguments() (a arguments) {
	if !w.take("(") {
		return a
	}
	w.list(")", func() {
		if w.sees("*") || a.unpacks() {
			refuse("unpacking a list into arguments, or an argument after **,")
		}
		if t := w.peek(); w.take("**") || t.kind == nameToken && w.take(t.text, "=") {
			if slices.Contains(a.keywords, t.text) || len(a.keywords) == maxChain {
				fail("the argument %.40s is repeated, or is past the limit of %d", t.text, maxChain)
			}
			a.keywords = append(a.keywords, t.text)
		} else if a.keywords != nil {
			fail("an argument without a name follows one with a name")
		}
		a.values = append(a.values, w.expression())
	})
	return a
}

// unpacks reports whether the last argument is a dict of further ones.
func (a arguments) unpacks() bool { return slices.Contains(a.keywords, "**") }

func (a arguments) positional() int { return len(a.values) - len(a.keywords) }

// bind orders the arguments as params does, which is of the form `sep=none maxsplit=-1`, and adds the defaults.
func (a arguments) bind(callee, params string) []expr {
	bound, used := slices.Clone(a.values[:a.positional()]), 0
	declared := strings.Fields(params)
	for _, param := range declared[min(len(bound), len(declared)):] {
		name, standard, optional := strings.Cut(param, "=")
		if i := slices.Index(a.keywords, name); i >= 0 {
			bound, used = append(bound, a.values[a.positional()+i]), used+1
		} else if optional {
			bound = append(bound, expr{code: standard})
		}
	}
	if len(bound) != len(declared) || used != len(a.keywords) {
		refuse("%s with these arguments", callee)
	}
	return bound
}

// cutName takes off the first argument, which names a filter or a test.
func (a arguments) cutName(callee string) (string, arguments) {
	if a.positional() == 0 || a.values[0].text == nil {
		refuse("%s with a name that is not a plain string", callee)
	}
	return *a.values[0].text, arguments{a.values[1:], a.keywords}
}
