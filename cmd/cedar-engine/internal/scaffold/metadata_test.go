package scaffold

import (
	"strings"
	"testing"
	"unicode"
)

func TestFaultsInMetadataAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "version: 1",
		"[a]":                                    "must be a map",
		"{version: 2, later: 1}":                 "version: 1",
		"{version: 1, licence: MIT}":             "license",
		"{version: 1, source: [a]}":              "source must be text",
		"{version: 1, dependencies: scipy}":      "must be a list",
		"{version: 1, dependencies: [--user]}":   "is not a package",
		"{version: 1, dependencies: [a @ b.gz]}": "is not a package",
	} {
		if _, err := parseMetadata([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzDependenciesAreNoOptions(f *testing.F) {
	f.Add([]byte(`{version: 1, description: a, dependencies: ["a[b]>=1,<2; os_name == 'posix'"]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseMetadata(data)
		if err != nil {
			return
		}
		for _, text := range m.Dependencies {
			if text[0] == '-' || strings.ContainsFunc(text, unicode.IsControl) {
				t.Errorf("accepted %q", text)
			}
		}
	})
}
