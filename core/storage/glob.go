package storage

import (
	"path"
	"strings"
)

// glob is a pattern split at its slashes. The part "**" stands for any number of folders.
type glob []string

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }

type match int

const (
	noMatch     match = iota
	matchBelow        // something below this folder may match
	matchInside       // a folder above it matches
	matchExact
)

func (g glob) match(parts []string) match {
	switch {
	case len(g) == 0 && len(parts) == 0:
		return matchExact
	case len(g) == 0:
		return matchInside
	case len(parts) == 0:
		return matchBelow
	case g[0] == "**":
		return max(g[1:].match(parts), g.match(parts[1:]))
	case matchName(g[0], parts[0]):
		return g[1:].match(parts[1:])
	}
	return noMatch
}

func matchName(pattern, name string) bool {
	ok, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name) // a malformed pattern matches only itself
	return ok || pattern == name
}
