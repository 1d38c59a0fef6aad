package objectstore

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const hubScheme = "hf://"

// IsHub reports whether a path is on the Hugging Face Hub.
func IsHub(name string) bool { return strings.HasPrefix(name, hubScheme) }

// hubName is hf://[datasets/]ORG/NAME[@REVISION][/PATH].
type hubName struct {
	repository string // as in datasets/ORG/NAME, or models/ORG/NAME
	revision   string
	path       string
}

const namePart = `\w(?:[\w.-]{0,94}\w)?`

var (
	repositoryKinds = []string{"models", "datasets", "spaces"}
	repositoryForm  = regexp.MustCompile(`^(?:models|datasets|spaces)/` + namePart + `/` + namePart + `$`)
	commitForm      = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// Only these revisions may have their slashes unescaped.
	slashedRevision = regexp.MustCompile(`^refs/(?:convert/[\w.-]+|pr/\d+)(?:/|$)`)

	errHubName = errors.New("it must be like hf://ORG/NAME for a model, or hf://datasets/ORG/NAME/PATH, with any @REVISION after the NAME")
)

// HubPlace returns the text after hf:// with its kind spelled out, as a Request's Place starts.
func HubPlace(name string) string {
	rest := strings.TrimPrefix(name, hubScheme)
	if first, _, _ := strings.Cut(rest, "/"); slices.Contains(repositoryKinds, first) {
		return rest
	}
	return "models/" + rest
}

func parseHubName(name string) (hubName, error) {
	kind, rest, _ := strings.Cut(HubPlace(name), "/")
	owner, rest, _ := strings.Cut(rest, "/")
	end := strings.IndexAny(rest+"/", "@/")
	n := hubName{repository: kind + "/" + owner + "/" + rest[:end], revision: "main"}
	rest, hasRevision := strings.CutPrefix(rest[end:], "@")
	if hasRevision {
		first, _, _ := strings.Cut(rest, "/")
		written := cmp.Or(slashedRevision.FindString(rest), first)
		rest = rest[len(written):]
		n.revision, _ = url.PathUnescape(strings.TrimSuffix(written, "/")) // A bad escape leaves it empty.
	}
	n.path = strings.Trim(rest, "/")
	// Each part becomes a path in the cache, where two hyphens stand for a slash.
	if !repositoryForm.MatchString(n.repository) || strings.Contains(n.repository, "--") || !isInside(n.revision) || n.path != "" && !isInside(n.path) {
		return hubName{}, errHubName
	}
	return n, nil
}

func isInside(path string) bool {
	return fs.ValidPath(path) && path != "." && !strings.ContainsRune(path, 0)
}

// branch names the revision in op.Revisions.
func (n hubName) branch() string {
	return hubScheme + strings.TrimPrefix(n.repository, "models/") + "@" + n.revision
}

func (n hubName) withPath(path string) hubName {
	n.path = path
	return n
}

func (n hubName) request(action Action) Request {
	return Request{Action: action, Place: n.repository, Version: n.revision, Path: n.path}
}

// String is for messages.
func (n hubName) String() string { return strings.TrimSuffix(n.branch()+"/"+n.path, "/") }
