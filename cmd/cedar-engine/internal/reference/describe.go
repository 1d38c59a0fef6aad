// Package reference turns operators' Specs into what people read and call: the output of `ops`,
// the reference page and the Python functions.
package reference

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// lineWidth is the width of all text here, and the limit of the project's Python linter.
const lineWidth = 100

// summary is the first sentence of a Spec's Doc.
func summary(doc string) string {
	doc = oneLine(doc)
	if end := strings.Index(doc, ". "); end >= 0 {
		return doc[:end+1]
	}
	return doc
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// wrap fills lines of at most lineWidth columns. The first starts with first, and others with rest.
func wrap(text, first, rest string) string {
	var out strings.Builder
	line, empty := first, true
	for word := range strings.FieldsSeq(text) {
		switch {
		case empty:
			line += word
		case len(line)+1+len(word) > lineWidth:
			out.WriteString(line + "\n")
			line = rest + word
		default:
			line += " " + word
		}
		empty = false
	}
	return out.String() + strings.TrimRight(line, " ") + "\n"
}

func paragraphs(doc, indent string) string {
	var wrapped []string
	for paragraph := range strings.SplitSeq(strings.TrimSpace(doc), "\n\n") {
		wrapped = append(wrapped, wrap(paragraph, indent, indent))
	}
	return strings.Join(wrapped, "\n")
}

// family splits a name such as image.decode. The family of an undotted name is empty.
func family(name string) (family, short string) {
	if family, short, ok := strings.Cut(name, "."); ok {
		return family, short
	}
	return "", name
}

// defaultText is a parameter's default as a document would have it.
func defaultText(p op.Param) string {
	switch {
	case p.Required:
		return "required"
	case p.Default == nil:
		return ""
	}
	if s, ok := p.Default.(string); ok && s != "" {
		return s
	}
	return strings.ReplaceAll(jsonText(p.Default), ",", ", ")
}

func jsonText(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		return fmt.Sprint(v)
	}
	return string(text)
}

// meaning is a parameter's Doc and the values that it allows.
func meaning(p op.Param) string {
	limits := ""
	switch {
	case len(p.Choices) > 0:
		limits = "One of " + strings.Join(p.Choices, ", ") + "."
	case p.Min != nil && p.Max != nil:
		limits = fmt.Sprintf("From %s to %s.", jsonText(*p.Min), jsonText(*p.Max))
	case p.Min != nil:
		limits = fmt.Sprintf("At least %s.", jsonText(*p.Min))
	case p.Max != nil:
		limits = fmt.Sprintf("At most %s.", jsonText(*p.Max))
	}
	return oneLine(p.Doc + " " + limits)
}

// facts says in a few sentences what kind of operator s is, and which fields it uses.
func facts(s op.Spec) string {
	kind := []string{strings.ReplaceAll(string(s.Kind), "_", " ")}
	if s.Deterministic {
		kind = append(kind, "deterministic")
	}
	if s.Pointwise {
		kind = append(kind, "pointwise")
	}
	if s.MovesPixels {
		kind = append(kind, "moves pixels")
	}
	text := "Kind: " + strings.Join(kind, ", ") + "."
	return text + ports(" Reads: ", s.Reads) + ports(" Writes: ", s.Writes)
}

func ports(label string, list []op.Port) string {
	if len(list) == 0 {
		return ""
	}
	names := make([]string, len(list))
	for i, port := range list {
		names[i] = "`" + port.Field + "`"
		if port.Optional {
			names[i] = "optional " + names[i]
		}
		if t := port.String(); t != "any" && !port.SameType {
			names[i] += " (" + t + ")"
		}
	}
	return label + strings.Join(names, ", ") + "."
}
