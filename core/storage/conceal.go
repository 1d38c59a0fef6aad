package storage

import (
	"fmt"
	"strings"
)

// concealer is a Store whose URLs may hold passwords and signatures.
type concealer interface {
	// Conceal returns a name with no secret for each URL, by which the Store then knows it.
	Conceal(urls []string) []string
}

// conceal replaces web URLs by their names. It expands their braces first, since those may lie in the query.
func conceal(store Store, paths []string) ([]string, error) {
	hider, ok := store.(concealer)
	if !ok {
		return paths, nil
	}
	var all []string
	for _, path := range paths {
		if !strings.HasPrefix(path, "https://") && !strings.HasPrefix(path, "http://") {
			all = append(all, path)
			continue
		}
		urls, err := expandBraces(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", hider.Conceal([]string{path})[0], err)
		}
		all = append(all, urls...)
	}
	return hider.Conceal(all), nil
}
