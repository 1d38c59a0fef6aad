package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
)

const policy = `
version: 1
trust:
  "*": [any]
  oci://localhost: [host]
  oci://localhost/acme/: [acme, /next]
  acme: [local]
`

func TestTheLongestPrefixCounts(t *testing.T) {
	c, err := Parse([]byte(policy), "/etc/registry.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"oci://localhost/acme/aug:1": "[/etc/acme /next]", "oci://LOCALHOST.:443/acme:1": "[/etc/acme /next]",
		"oci://localhost/acme2/aug:1": "[/etc/host]", "oci://localhost:5000/acme/aug:1": "[/etc/any]",
		"acme/aug:1": "[/etc/local]", "other:1": "[/etc/any]",
	} {
		r, err := ref.Parse(text)
		if got := fmt.Sprint(c.Keys(r)); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAMistakeNeverTurnsChecksOff(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "version: 1",
		"{version: 2, new: 1}":                "upgrade",
		"{version: 1, trusts: {}}":            `line 1: unknown key "trusts"; use version, trust,`,
		"{version: 1, hosts: {a: {cert: x}}}": `unknown key "cert"; use ca,`,
		"{version: 1, hosts: {a: {timeout: soon}}}":    "must be a time",
		"{version: 1, trust: {a: k}}":                  "must be a list",
		"{version: 1, trust: [k]}":                     "must be a map",
		"{version: 1, trust: {a: []}}":                 "no keys",
		"{version: 1, trust: {a: [k], a/: [k]}}":       "twice",
		"{version: 1, trust: {127.0.0.1: [k]}}":        "oci://",
		"{version: 1, trust: {localhost/a: [k]}}":      "oci://",
		"{version: 1, trust: {'localhost:5000': [k]}}": "oci://",
		"{version: 1, allow: [abc]}":                   "sha256:",
		"{version: 1, max_size: big}":                  "2GiB",
	} {
		if _, err := Parse([]byte(text), "registry.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	t.Setenv("CEDAR_REGISTRY_CONFIG", t.TempDir()+"/missing.yaml")
	if _, err := Load(); err == nil {
		t.Error("a named policy that is missing counted as none")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(policy)
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := Parse([]byte(text), "registry.yaml"); err == nil && c.MaxSize < 0 {
			t.Fatal("the size limit overflowed")
		}
	})
}
