package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/grants"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture returns the path of a copy of the frozen file.
func fixture(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "server.yaml")
}

func TestVersion1(t *testing.T) {
	file := fixture(t)
	at := func(name string) string { return filepath.Join(filepath.Dir(file), name) }
	want := &Config{
		File: file, Version: 1, Listen: "127.0.0.1:7443", TLS: &TLS{Path(at("cert.pem")), Path(at("key.pem"))}, State: Path(at("state")), Cgroup: "off",
		Operator: Operator{[]Token{{Hash: HashOf("operator")}}},
		Limits:   Limits{1 << 20, 2 << 20, 3, 4},
		Timeouts: Timeouts{5 * time.Minute, 0, 7 * time.Second},
		Tenants: map[string]*Tenant{
			"speech": {Weight: 1, Quota: Quota{4 << 30, 2 << 30, 10 << 30, 16, 4096}, Grants: grants.Grants{Roots: []string{at("data/shared")}}},
			"vision": {
				Tokens: []Token{{HashOf("alice"), "alice", time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)}},
				Weight: 3, Quota: Quota{8 << 30, 0, 1e9, 2, 500},
				Grants: grants.Grants{
					Roots: []string{at("data/vision"), at("data/shared")},
					S3: []grants.S3{
						{Prefix: "s3://bucket/vision/", Endpoint: "http://127.0.0.1:9000", Region: "north", AccessKeyID: "id", SecretAccessKey: "secret", SessionToken: "session"},
						{Prefix: "s3://other/", Endpoint: "https://s3.us-east-1.amazonaws.com", Region: "us-east-1", CredentialsFile: at("aws-credentials"), Profile: "vision"},
					},
					URLs: []string{"https://data.example.com/open/"},
					Registries: []grants.Registry{{
						Prefix: "oci://registry.example.com/acme", Keys: []string{at("acme.pub")}, Username: "reader", Password: "word", CA: at("acme.pub"), PlainHTTP: true,
					}},
					RegistryOnly: true,
					Plugins: map[string]grants.Plugin{
						"aug": {Command: []string{at("venv/python"), "-m", "aug"}, Read: []string{at("venv")}, Env: map[string]string{"MODE": "fast"}},
					},
					Workers: []grants.Worker{{Address: "127.0.0.1:7400", Token: "pool", CA: at("acme.pub")}},
				},
			},
		},
	}
	for _, tenant := range want.Tenants {
		tenant.Pin()
	}
	if got := must(Load(file)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\n%+v\n%+v", got, got.Tenants["vision"], got.Tenants["speech"])
	}
}

func TestRefusals(t *testing.T) {
	file := fixture(t)
	dir := filepath.Dir(file)
	if err := os.Symlink(dir, filepath.Join(dir, "data/up")); err != nil {
		t.Fatal(err)
	}
	const start = "version: 1\nstate: state\n"
	hash := strings.Repeat("ab", 32)
	for text, want := range map[string]string{
		"":                            "must be a map that starts with `version: 1`",
		"tenants:":                    "1:1: the file must have `version: 1`",
		"future: key\nversion: 2":     `2:10: the file has version "2"`,
		start + "---\ntenants:":       "more after the first",
		start + "a: [":                "server.yaml: line 3",
		start + "tenant:":             `3:1: unknown key "tenant"; did you mean "tenants"?`,
		start + "listen: 7070":        "3:9: listen must have the form HOST:PORT",
		start + "tls: {cert: a.pem}":  "tls needs both cert and key",
		start + "timeouts: {idle: 5}": "3:18: timeouts.idle must be a time",
		start + "tenants: {a: {registries: [{prefix: acme, key: [acme.pub]}]}}":                            `did you mean "keys"?`,
		start + "tenants: {a: {}, a: {}}":                                                                  `the key "a" appears twice`,
		start + "tenants: {../a: {}}":                                                                      `the name "../a" must have`,
		start + "tenants: {a: {weight: 0}}":                                                                "tenants.a.weight must be an integer from 1",
		start + "tenants: {a: {quota: {memory: lots}}}":                                                    "tenants.a.quota.memory must be a size",
		start + "tenants: {a: {quota: {memory: 1GiB, cache: 2GiB}}}":                                       "must be less",
		start + "tenants: {a: {tokens: [{sha256: cedar_PASTED}]}}":                                         "must be 64 hex digits",
		start + "tenants: {a: {tokens: [{note: no hash}]}}":                                                "needs sha256",
		start + "tenants: {a: &a {tokens: [{sha256: " + hash + "}]}, b: *a}":                               "is also a token of tenants.a",
		start + "tenants:\n  a: {roots: [missing]}":                                                        "4:6: tenants.a is wrong: roots:",
		start + "tenants: {a: {roots: [.]}}":                                                               "could read the configuration",
		start + "tenants: {a: {roots: [data/up]}}":                                                         "could read the configuration",
		start + "tenants: {a: {plugins: {p: {command: venv/python, read: .}}}}":                            "could read the configuration",
		start + "tls: {cert: c, key: data/k}\ntenants: {a: {roots: data}}":                                 "could read the TLS key",
		start + "tenants: {a: {roots: venv}, b: {s3: {prefix: 's3://b/', credentials_file: venv/python}}}": "could read the credentials",
		"version: 1\nstate: data/new/state\ntenants: {a: {roots: data}}":                                   "could read the state folder",
		"version: 1\nstate: data\ntenants: {a: {roots: data/vision}}":                                      "could read a part of the state folder",
	} {
		if _, err := parse([]byte(text), file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "PASTED") {
			t.Errorf("%q\ngot %v\nwant %s", text, err, want)
		}
	}
}

func TestEditsKeepTheRest(t *testing.T) {
	file := fixture(t)
	if err := os.Chmod(file, 0o640); err != nil {
		t.Fatal(err)
	}
	before := string(must(os.ReadFile(file)))
	token := must(Issue(file, "vision", Token{Note: "a: b\n# c"}))
	if got := must(Load(file)).Tenants["vision"].Tokens[1]; got != (Token{Hash: HashOf(token), Note: "a: b\n# c"}) {
		t.Errorf("the file has %v", got)
	}
	if revoked := must(Revoke(file, HashOf(token).ID())); revoked.Tenant != "vision" {
		t.Errorf("revoked %v", revoked)
	}
	for what, err := range map[string]error{
		"no such token":       second(Revoke(file, token)),
		`mean "vision"`:       second(Issue(file, "visoin", Token{})),
		"already":             second(AddTenant(file, "speech", NewTenant{})),
		"nothing was changed": second(AddTenant(file, "spy", NewTenant{Roots: []string{"."}})),
	} {
		if err == nil || !strings.Contains(err.Error(), what) {
			t.Errorf("got %v, want %s", err, what)
		}
	}
	if after := string(must(os.ReadFile(file))); after != before {
		t.Errorf("the file became\n%s", after)
	}
	if mode := must(os.Stat(file)).Mode(); mode != 0o640 {
		t.Errorf("its mode became %v", mode)
	}
}

func second[T any](_ T, err error) error { return err }

func TestEditsAtOnceAllCount(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.yaml")
	var editors sync.WaitGroup
	for i := range 8 {
		editors.Go(func() { must(AddTenant(file, fmt.Sprint(i), NewTenant{})) })
	}
	editors.Wait()
	if got := must(Load(file)).Tokens(); len(got) != 8 {
		t.Errorf("the file has the tokens %v", got)
	}
	if mode := must(os.Stat(file)).Mode(); mode != 0o600 {
		t.Errorf("a new file has the mode %v", mode)
	}
}

func TestTokenGoesToOneTenantOfAnAnchor(t *testing.T) {
	for _, holder := range []string{"a", "b"} {
		file := filepath.Join(t.TempDir(), "server.yaml")
		if err := os.WriteFile(file, []byte("version: 1\ntenants:\n  a: &usual {weight: 2}\n  b: *usual\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		must(Issue(file, holder, Token{}))
		if c := must(Load(file)); len(c.Tokens()) != 1 || c.Tokens()[0].Tenant != holder || c.Tenants["b"].Weight != 2 {
			t.Errorf("the file became\n%s", must(os.ReadFile(file)))
		}
	}
}

func FuzzParse(f *testing.F) {
	file := must(filepath.Abs("testdata/v1/server.yaml"))
	f.Add(must(os.ReadFile(file)))
	f.Add([]byte("version: 1\ntenants: &t {a: {tokens: *t}, b: }\noperator: [~]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := parse(text, file); err != nil && !strings.HasPrefix(err.Error(), file+":") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
