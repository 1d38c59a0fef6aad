package ref

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// Range is a set of versions, written as for Cargo: ^1.2, ~1.2.3, >=1.2,<2 or *.
type Range struct {
	text  string
	terms []term
}

type term struct{ operator, version string }

func parseRange(text string) (*Range, error) {
	r := &Range{text: text}
	if text == "*" {
		return r, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		number := strings.TrimLeft(part, "^~<>=")
		t := term{part[:len(part)-len(number)], release(number)}
		if t.version == "" || !slices.Contains([]string{"^", "~", "=", "<", "<=", ">", ">="}, t.operator) {
			return nil, fmt.Errorf("%q is not a range such as ^1.2, ~1.2.3, >=1.2,<2 or *", text)
		}
		r.terms = append(r.terms, t)
	}
	return r, nil
}

// asVersion returns a tag in the form that semver takes, or "" if it has none.
func asVersion(tag string) string {
	if version := "v" + strings.TrimPrefix(tag, "v"); semver.IsValid(version) {
		return version
	}
	return ""
}

// IsVersion tells a tag such as 1.2, v1.2.3 or 2.0.0-rc1 from one such as latest.
func IsVersion(tag string) bool { return asVersion(tag) != "" }

// release is asVersion for a tag that is the number of a release, and else "".
func release(tag string) string {
	if strings.ContainsAny(tag, "-+") {
		return ""
	}
	return asVersion(tag)
}

// Best returns the highest of the tags that are in the range.
func (r *Range) Best(tags []string) (string, bool) {
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
		version := release(tag)
		return version == "" || slices.ContainsFunc(r.terms, func(t term) bool { return !t.admits(version) })
	})
	if len(tags) == 0 {
		return "", false
	}
	return slices.MaxFunc(tags, CompareTags), true
}

// CompareTags orders other tags before versions, and those by number, each release after its pre-releases.
// Of 1.2 and 1.2.0 the second is higher, as authors tend to move the first.
func CompareTags(a, b string) int {
	x, y := asVersion(a), asVersion(b)
	return cmp.Or(semver.Compare(x, y), cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
}

func (t term) admits(version string) bool {
	written := strings.Split(t.version, ".")
	have := strings.Split(semver.Canonical(version), ".")
	shares := func(n int) bool { return slices.Equal(have[:n], written[:n]) }
	// Only the parts that were written count: 1.2.9 is =1.2, and not >1.2.
	order := semver.Compare(strings.Join(have[:len(written)], "."), t.version)
	switch t.operator {
	case "^":
		fixed := 1
		for fixed < len(written) && strings.TrimPrefix(written[fixed-1], "v") == "0" {
			fixed++
		}
		return order >= 0 && shares(fixed)
	case "~":
		return order >= 0 && shares(min(2, len(written)))
	}
	return strings.Contains(t.operator, [...]string{"<", "=", ">"}[order+1])
}
