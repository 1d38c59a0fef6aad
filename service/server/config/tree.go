package config

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ensure returns a map's value for a key, as a node of that kind that may be changed.
func ensure(top, parent *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	n := child(parent, key)
	if n != nil {
		unshare(top, n)
	}
	switch {
	case n == nil:
		n = &yaml.Node{Kind: kind}
		parent.Content = append(parent.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, n)
	case isNull(n):
		n.Kind, n.Tag, n.Value = kind, "", ""
	case n.Kind != kind: // a single value, which stood for a list of one
		item := *n
		*n = yaml.Node{Kind: kind, Content: []*yaml.Node{&item}}
	case len(n.Content) == 0:
		n.Style = 0
	}
	return n
}

// unshare lets changed be edited alone, by writing out any alias that it is or that stands for it.
func unshare(tree, changed *yaml.Node) {
	if tree.Kind == yaml.AliasNode && (tree == changed || tree.Alias == changed) {
		*tree = *copyOf(tree.Alias)
	}
	for _, c := range tree.Content {
		unshare(c, changed)
	}
}

func copyOf(n *yaml.Node) *yaml.Node {
	clone := *n
	clone.Anchor, clone.Content = "", nil
	for _, c := range n.Content {
		clone.Content = append(clone.Content, copyOf(c))
	}
	return &clone
}

// blankLine is a comment that stands for an empty line, which yaml would drop.
var blankLine = regexp.MustCompile(`(?m)^ *#<blank>$`)

func keepBlankLines(n *yaml.Node, lines []string) {
	if n.Style&yaml.FlowStyle != 0 {
		return
	}
	for i, c := range n.Content {
		above := c.Line - 2
		if c.HeadComment != "" {
			above -= 1 + strings.Count(c.HeadComment, "\n")
		}
		// yaml itself leaves a line after a comment that closes an entry.
		if isKey := n.Kind == yaml.MappingNode && i%2 == 0; isKey && i > 0 && n.Content[i-2].FootComment == "" &&
			above >= 0 && above < len(lines) && strings.TrimSpace(lines[above]) == "" {
			c.HeadComment = strings.TrimSuffix("#<blank>\n"+c.HeadComment, "\n")
		}
		keepBlankLines(c, lines)
	}
}
