// Package ref parses the names of plugins in registries.
package ref

import (
	_ "crypto/sha256" // go-digest accepts only hashes that are linked in.
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"
)

const scheme = "oci://"

// Ref names a place in a registry. It has at most one of Tag and Range. A Digest overrides either.
type Ref struct {
	Host   string // empty for the local registry
	Name   string
	Tag    string
	Range  *Range
	Digest digest.Digest
}

// Is tells a reference, even a malformed one, from the path of a file.
func Is(text string) bool {
	if strings.HasPrefix(text, scheme) {
		return true
	}
	if text == "" || strings.ContainsAny(text[:1], "./~") || strings.Contains(text, "://") ||
		strings.HasSuffix(text, ".wasm") || strings.HasSuffix(text, ".py") {
		return false
	}
	return strings.Contains(text[strings.LastIndex(text, "/")+1:], ":")
}

// Parse reads a reference that selects one plugin.
func Parse(text string) (Ref, error) {
	r, err := parse(text)
	if err == nil && (r.Name == "" || !r.selects()) {
		err = fmt.Errorf("%q names no version: write NAME:TAG, NAME:^1.2 or NAME@sha256:DIGEST", text)
	}
	return r, err
}

// ParsePrefix reads a host, a name or both, with no version.
func ParsePrefix(text string) (Ref, error) {
	r, err := parse(strings.TrimSuffix(text, "/"))
	if err == nil && r.selects() {
		err = fmt.Errorf("%q must have no tag or digest; a host is written %sHOST", text, scheme)
	}
	return r, err
}

func parse(text string) (r Ref, err error) {
	rest, remote := strings.CutPrefix(text, scheme)
	if before, after, found := strings.Cut(rest, "@"); strings.Contains(after, "/") || strings.Contains(after, "@") ||
		(found && remote && !strings.Contains(before, "/")) {
		// The text is not repeated, since it may hold a password.
		return r, errors.New("a reference cannot hold a user or password: use `docker login HOST`")
	}
	if remote {
		r.Host, rest, _ = strings.Cut(rest, "/")
		if r.Host, err = Host(r.Host); err != nil || rest == "" {
			return r, err
		}
	} else if first, _, nested := strings.Cut(rest, "/"); nested && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return r, fmt.Errorf("%q seems to start with a host: write %s%s", text, scheme, text)
	}
	if err := r.readName(rest); err != nil {
		return r, fmt.Errorf("%q is not a reference: %w", text, err)
	}
	return r, nil
}

func (r *Ref) readName(text string) (err error) {
	text, sum, pinned := strings.Cut(text, "@")
	if pinned {
		if r.Digest, err = Digest(sum); err != nil {
			return err
		}
	}
	name, version, tagged := strings.Cut(text, ":")
	if r.Name = name; !IsName(name) {
		return errors.New("a name has lower-case letters and digits, joined by . _ - or /")
	}
	switch {
	case !tagged:
	case strings.IndexAny(version, "^~<>=*") == 0:
		r.Range, err = parseRange(version)
	case !IsTag(version):
		err = errors.New("a tag has 1 to 128 letters, digits, dots, dashes and underscores")
	default:
		r.Tag = version
	}
	return err
}

// Host gives each spelling of a host one form, so that none slips past a trust rule.
func Host(text string) (string, error) {
	name, port := strings.ToLower(text), ""
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "]") {
		name, port = name[:i], strings.TrimLeft(name[i+1:], "0")
	}
	host := strings.TrimRight(name, ".")
	if host == "" || (registry.Reference{Registry: host + ":" + port + "0"}).ValidateRegistry() != nil ||
		(strings.Contains(host, ":") && host[0] != '[') {
		return "", fmt.Errorf("%q is not a HOST or HOST:PORT", text)
	}
	if port != "" && port != "443" {
		host += ":" + port
	}
	return host, nil
}

// Digest checks a digest, which then is safe as a file's name.
func Digest(text string) (digest.Digest, error) {
	d := digest.Digest(text)
	if d.Validate() != nil || d.Algorithm() != digest.SHA256 {
		return "", fmt.Errorf("%q is not sha256: and 64 lower-case hexadecimal digits", text)
	}
	return d, nil
}

// IsName reports whether text can name a repository.
func IsName(text string) bool {
	return registry.Reference{Repository: text}.ValidateRepository() == nil
}

// IsTag reports whether text can be a tag.
func IsTag(text string) bool {
	return registry.Reference{Reference: text}.ValidateReferenceAsTag() == nil
}

func (r Ref) selects() bool { return r.Tag != "" || r.Range != nil || r.Digest != "" }

// Under reports whether r lies in a prefix, by whole parts of its name.
func (r Ref) Under(prefix Ref) bool {
	return r.Host == prefix.Host && (prefix.Name == "" || strings.HasPrefix(r.Name+"/", prefix.Name+"/"))
}

// Repository is the reference without its version.
func (r Ref) Repository() string {
	if r.Host == "" {
		return r.Name
	}
	return strings.TrimSuffix(scheme+r.Host+"/"+r.Name, "/")
}

func (r Ref) String() string {
	text := r.Repository()
	if r.Range != nil {
		text += ":" + r.Range.text
	} else if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest.String()
	}
	return text
}
