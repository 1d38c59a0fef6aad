package objectstore

import "strings"

// Redact returns a web URL less its user, password and query, and any other path as it is. It works on the text,
// so that it also serves for a URL that has braces or is malformed.
func Redact(path string) string {
	scheme, rest, _ := strings.Cut(path, "://")
	if scheme != "http" && scheme != "https" {
		return path
	}
	rest, _, _ = strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndexByte(authority, '@')+1:]
}
