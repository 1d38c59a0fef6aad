package roots

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

// Under reports whether a name with slashes is a folder or lies below it. It compares only their text.
func Under(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// URLUnder is Under for the web, however a server reads the path.
func URLUnder(u, folder *url.URL) bool {
	return u.Opaque == "" && IsPlain(u.Path) && SameOrigin(u, folder) && Under(u.EscapedPath(), folder.EscapedPath())
}

// SameOrigin compares the schemes, the hosts and the ports.
func SameOrigin(a, b *url.URL) bool { return origin(a) == origin(b) }

func origin(u *url.URL) [3]string {
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])}
}

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// IsPlain is false for a path that some server would take to climb out of its folder: one with "..",
// be that escaped again, set off by backslashes or followed by a parameter, as in "..;x".
func IsPlain(path string) bool {
	const mostLayers = 3
	for layers := 0; strings.Contains(path, "%") && escape.MatchString(path); layers++ {
		if layers == mostLayers {
			return false
		}
		path = escape.ReplaceAllStringFunc(path, func(code string) string {
			character, _ := url.PathUnescape(code) // The pattern matches only valid ones.
			return character
		})
	}
	path = strings.ReplaceAll(path, `\`, "/")
	for part := range strings.SplitSeq(path, "/") {
		if name, _, _ := strings.Cut(part, ";"); strings.TrimSpace(name) == ".." || strings.ContainsRune(part, 0) {
			return false
		}
	}
	return true
}
