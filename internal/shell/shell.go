// Package shell writes text into commands that a user may paste into a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

var bare = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// Quote makes text one word that the shell expands no part of.
func Quote(text string) string {
	if bare.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Operand keeps a path that starts with a dash from being taken for a flag.
func Operand(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}
