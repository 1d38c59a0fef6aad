package registry

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// testdata/v1 is frozen: a local registry, a store, a lock file, a policy and a pair of keys that is
// only for this test. Its plugin is a line of text, since this package never looks inside one.

const frozenReference = "acme/aug:^1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// frozen works in a copy of the fixture, without the parts that it names.
func frozen(t *testing.T, without ...string) (client *Client, pinned string) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/v1")))
	t.Chdir(dir)
	for _, part := range without {
		must(0, os.RemoveAll(part))
	}
	t.Setenv("CEDAR_REGISTRY_CONFIG", "registry.yaml")
	t.Setenv("CEDAR_REGISTRY_DIR", "local")
	pinned, found, err := must(ReadLock("train.lock")).Pin(frozenReference)
	if !found || err != nil {
		t.Fatalf("the lock lacks its entry: %v", err)
	}
	return must(New(".", nil)), pinned
}

func TestTheFrozenStoreAndRegistryEachSuffice(t *testing.T) {
	for _, without := range []string{"local", storeFolder} {
		t.Run("without "+without, func(t *testing.T) {
			client, pinned := frozen(t, without)
			p := must(client.Pull(t.Context(), pinned))
			if p.SignedBy != "test.pub" || p.Files[1].Asset != "words" || string(must(os.ReadFile(p.Files[0].Path))) != "module\n" {
				t.Errorf("got %+v", p)
			}
		})
	}
}

func TestTheSameFilesKeepTheirDigestAndLockFile(t *testing.T) {
	client, pinned := frozen(t)
	p := must(client.Pull(t.Context(), frozenReference))
	bundle := Bundle{Description: p.Description, Code: map[string][]File{"": p.Files[:1]}, Assets: p.Files[1:]}
	digest := must(client.Push(t.Context(), "acme/copy:1", bundle, "test.key"))
	if !strings.HasSuffix(pinned, digest) || must(client.Pull(t.Context(), "acme/copy:1")).SignedBy == "" {
		t.Errorf("%s became %s", pinned, digest)
	}
	must(0, UpdateLock("new.lock", func(l Lock) { l[frozenReference] = digest }))
	if got := string(must(os.ReadFile("new.lock"))); got != string(must(os.ReadFile("train.lock"))) {
		t.Errorf("the lock file became %s", got)
	}
}

func TestNewerVersionsAreRefused(t *testing.T) {
	for _, file := range []string{"train.lock", "registry.yaml", "test.pub", filepath.Join("local", "oci-layout")} {
		t.Run(file, func(t *testing.T) {
			frozen(t)
			must(0, os.WriteFile(file, []byte(strings.Replace(string(must(os.ReadFile(file))), "1", "2", 1)), 0o600))
			client, err := New(".", nil)
			if err == nil {
				_, err = ReadLock("train.lock")
			}
			if err == nil {
				_, err = client.Pull(t.Context(), frozenReference)
			}
			if err == nil || !strings.Contains(err.Error(), "version") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAProgramForAnotherMachine(t *testing.T) {
	client, _ := frozen(t)
	bundle := Bundle{Description: Description{Runtime: Program}, Code: map[string][]File{"plan9/arm": {{Name: "plugin", Path: "train.lock"}}}}
	must(client.Push(t.Context(), "other:1", bundle))
	if _, err := client.Pull(t.Context(), "other:1"); err == nil || !strings.Contains(err.Error(), "built for plan9/arm") {
		t.Errorf("got %v", err)
	}
	if p := must(client.Inspect(t.Context(), "other:1")); p.Runtime != Program || p.Files[0].Path != "" {
		t.Errorf("got %+v", p)
	}
}

func FuzzLock(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/v1/train.lock")))
	f.Add([]byte(`{"version": 1, "plugins": {"a:1": "sha256:../x"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		lock, _ := parseLock(data, "train.lock")
		for _, digest := range lock {
			if _, pinned, err := (Lock{}).Pin("a@" + digest); !pinned || err != nil {
				t.Fatalf("accepted %q", digest)
			}
		}
	})
}
