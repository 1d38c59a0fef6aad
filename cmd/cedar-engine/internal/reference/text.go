package reference

import (
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/advice"
	"github.com/cedar-engine/cedar-engine/internal/printable"
)

// maxText bounds what is shown of one Spec, or of a list, since a plugin's come from a stranger.
const maxText = 256 << 10

// List gives each Spec's name, summary and parameters.
func List(specs []op.Spec) string {
	width := 0
	for _, s := range specs {
		width = max(width, len(s.Name))
	}
	var out strings.Builder
	indent := strings.Repeat(" ", width+2)
	for _, s := range specs {
		out.WriteString(wrap(summary(s.Doc), s.Name+indent[len(s.Name):], indent))
		names := make([]string, len(s.Params))
		for i, p := range s.Params {
			names[i] = p.Name
		}
		if len(names) > 0 {
			out.WriteString(wrap("("+strings.Join(names, ", ")+")", indent, indent+" "))
		}
	}
	return printable.Text(out.String(), maxText)
}

// Detail gives all that a Spec says.
func Detail(s op.Spec) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n\n", s.Name)
	if s.Doc != "" {
		fmt.Fprintf(&out, "%s\n", paragraphs(s.Doc, "  "))
	}
	out.WriteString(wrap(strings.ReplaceAll(facts(s), "`", ""), "  ", "  "))
	for _, p := range s.Params {
		fmt.Fprintf(&out, "\n  %s: %s", p.Name, p.Type)
		if p.Required {
			out.WriteString(", required")
		} else if p.Default != nil {
			out.WriteString(" = " + defaultText(p))
		}
		out.WriteString("\n")
		if text := meaning(p); text != "" {
			out.WriteString(wrap(text, "      ", "      "))
		}
	}
	return printable.Text(out.String(), maxText)
}

// Select returns the Spec with this name, or else those of the family with this name.
func Select(specs []op.Spec, name string) ([]op.Spec, error) {
	var members []op.Spec
	var names []string
	for _, s := range specs {
		if s.Name == name {
			return []op.Spec{s}, nil
		}
		if strings.HasPrefix(s.Name, name+".") {
			members = append(members, s)
		}
		names = append(names, s.Name)
	}
	if len(members) == 0 {
		return nil, advice.UnknownOperator(name, names)
	}
	return members, nil
}
