package storage

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// exclusion is the patterns of Options.Exclude, as globs that start at a Listing's root.
type exclusion struct {
	globs []glob
	// extensions are those of patterns such as *.heic, in lower case. They match in any case.
	extensions []string
}

func newExclusion(patterns []string, dir, root string) (exclusion, error) {
	var x exclusion
	for _, written := range patterns {
		alternatives, err := expandBraces(written)
		if err != nil {
			return x, fmt.Errorf("exclude %s: %w", written, err)
		}
		// As in a path, braces may be part of a name.
		for _, pattern := range append(alternatives, written) {
			x.add(strings.TrimSuffix(pattern, "/"), dir, root)
		}
	}
	return x, nil
}

func (x *exclusion) add(pattern, dir, root string) {
	if !strings.Contains(pattern, "/") {
		x.globs = append(x.globs, glob{"**", pattern})
		if extension, ok := strings.CutPrefix(pattern, "*."); ok && !hasWildcard(extension) {
			x.extensions = append(x.extensions, "."+strings.ToLower(extension))
		}
		return
	}
	x.globs = append(x.globs, strings.Split(strings.TrimPrefix(path.Clean(pattern), "/"), "/"))
	// It may also be written as the source's path is: in full, or from the pipeline's folder.
	if !IsURL(pattern) && !filepath.IsAbs(pattern) {
		pattern, _ = filepath.Abs(filepath.Join(dir, pattern)) // An empty result matches nothing.
	}
	if below, ok := strings.CutPrefix(pattern, strings.TrimSuffix(root, "/")+"/"); ok {
		x.globs = append(x.globs, strings.Split(below, "/"))
	}
}

// covers reports whether a pattern matches a path below the root, or a folder on that path.
func (x exclusion) covers(key string) bool {
	if len(x.globs) == 0 {
		return false
	}
	parts, lower := strings.Split(key, "/"), strings.ToLower(key)
	return slices.ContainsFunc(x.extensions, func(extension string) bool { return strings.HasSuffix(lower, extension) }) ||
		slices.ContainsFunc(x.globs, func(g glob) bool { return g.match(parts) >= matchInside })
}
