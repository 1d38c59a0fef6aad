package reference

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var (
	pythonKeywords = strings.Fields(`False None True and as assert async await break class continue def del elif
		else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield`)

	pythonTypes = map[op.ParamType]string{
		op.Bool: "bool", op.Int: "int", op.Float: "float", op.String: "str", op.Path: "PathLike",
		op.Ints: "int | Sequence[int]", op.Floats: "float | Sequence[float]", op.Strings: "str | Sequence[str]",
		op.Paths: "PathLike | Sequence[PathLike]", op.Any: "Any", op.Steps: "Sequence[StepLike]",
		op.Sources: "Sequence[Pipeline]",
	}
)

func pythonName(name string) string {
	if slices.Contains(pythonKeywords, name) {
		return name + "_"
	}
	return strings.ReplaceAll(name, ".", "_")
}

// function writes the Python function of one Spec.
type function struct {
	op.Spec
	name string
}

// keyword is an argument that is not one of the Spec's parameters.
type keyword struct{ name, annotation string }

func (f function) define() string {
	if f.Kind == op.Reader {
		keywords := f.free(keyword{"seed", "int"})
		return f.write("", "Pipeline", keywords, "new_source(", ")")
	}
	keywords := f.free(keyword{"id", "str"}, keyword{"field", "str"}, keyword{"after", "After"})
	return "@makes_step\n" + f.write("", "Step", keywords, "new_step(", ")")
}

func (f function) method() string {
	keywords := f.free(keyword{"id", "str"}, keyword{"field", "str"})
	var out strings.Builder
	for line := range strings.Lines(f.write("self: _Self", "_Self", keywords, "self._then(new_step(", "))")) {
		if line != "\n" {
			out.WriteString("    ")
		}
		out.WriteString(line)
	}
	return out.String()
}

// free drops the keywords whose names the Spec's parameters take.
func (f function) free(keywords ...keyword) []keyword {
	return slices.DeleteFunc(keywords, func(k keyword) bool {
		return slices.ContainsFunc(f.Params, func(p op.Param) bool { return p.Name == k.name })
	})
}

func (f function) write(self, result string, keywords []keyword, open, closing string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "def %s(\n", f.name)
	for _, parameter := range f.signature(self, keywords) {
		fmt.Fprintf(&out, "    %s,\n", parameter)
	}
	fmt.Fprintf(&out, ") -> %s:\n%s    return %s%q, {", result, f.docstring(), open, f.Name)
	for _, p := range f.Params {
		value := pythonName(p.Name)
		if hasLiteralDefault(p) {
			value = fmt.Sprintf("unless(%s, %s)", value, literal(p.Default, p.Type))
		}
		fmt.Fprintf(&out, "\n        %q: %s,", p.Name, value)
	}
	if len(f.Params) > 0 {
		out.WriteString("\n    ")
	}
	out.WriteString("}")
	for _, k := range keywords {
		fmt.Fprintf(&out, ", %s=%[1]s", k.name)
	}
	return out.String() + closing + "\n"
}

func (f function) signature(self string, keywords []keyword) []string {
	var list []string
	if self != "" {
		list = append(list, self)
	}
	optional := false
	for _, p := range f.Params {
		// Python allows a required parameter after an optional one only by keyword.
		if p.Required && optional && !slices.Contains(list, "*") {
			list = append(list, "*")
		}
		optional = optional || !p.Required
		list = append(list, parameter(p))
	}
	if len(keywords) > 0 && !slices.Contains(list, "*") {
		list = append(list, "*")
	}
	for _, k := range keywords {
		list = append(list, fmt.Sprintf("%s: %s | None = None", k.name, k.annotation))
	}
	return list
}

func parameter(p op.Param) string {
	annotation := pythonTypes[p.Type]
	if len(p.Choices) > 0 {
		choices := "Literal[" + strings.Trim(literal(p.Choices, op.Strings), "(,)") + "]"
		annotation = strings.ReplaceAll(annotation, "str", choices)
	}
	text := pythonName(p.Name) + ": " + annotation
	switch {
	case p.Required:
		return text
	case hasLiteralDefault(p):
		return text + " = " + literal(p.Default, p.Type)
	case p.Type == op.Any:
		return text + " = None"
	}
	return text + " | None = None"
}

// hasLiteralDefault is false for nested defaults, which are left to the engine.
func hasLiteralDefault(p op.Param) bool {
	return p.Default != nil && p.Type != op.Any && p.Type != op.Steps
}

// literal writes a default in Python. A list becomes a tuple, which is safe as a default.
func literal(value any, t op.ParamType) string {
	text := jsonText(value)
	switch v := value.(type) {
	case bool:
		return strings.ToUpper(text[:1]) + text[1:]
	case string:
		return strconv.Quote(v)
	case []string:
		return tuple(v, t)
	case []int:
		return tuple(v, t)
	case []int64:
		return tuple(v, t)
	case []float64:
		return tuple(v, t)
	case []any:
		return tuple(v, t)
	}
	if (t == op.Float || t == op.Floats) && !strings.ContainsAny(text, ".e") {
		return text + ".0"
	}
	return text
}

func tuple[T any](items []T, t op.ParamType) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = literal(item, t)
	}
	if len(items) == 1 {
		return "(" + texts[0] + ",)"
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func (f function) docstring() string {
	text := paragraphs(f.Doc, "    ")
	if len(f.Params) > 0 {
		text += "\n    Args:\n"
	}
	for _, p := range f.Params {
		text += wrap(meaning(p), "        "+pythonName(p.Name)+": ", "            ")
	}
	text = strings.NewReplacer(`\`, `\\`, `"""`, `\"\"\"`).Replace(text)
	return `    """` + strings.TrimLeft(text, " ") + `    """` + "\n"
}
