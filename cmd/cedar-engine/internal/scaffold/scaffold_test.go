package scaffold

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	cedarengine "github.com/cedar-engine/cedar-engine"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/engine/toolchain"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want %q", err, phrase)
	}
}

func newProject(t *testing.T, language string) *Project {
	t.Helper()
	p, err := New(filepath.Join(t.TempDir(), "my-aug"), language)
	check(t, err)
	return p
}

func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		contents[name] = string(data)
		return err
	}))
	return contents
}

func TestOperatorNames(t *testing.T) {
	for folder, want := range map[string]string{
		"my-aug": "my_aug", "MyAug": "my_aug", "my aug.v2": "my_aug_v2", "--x__y--": "x_y", "RGB": "rgb", "Légère": "legere",
		"3d-warp": "op_3d_warp", "type": "type_op", "lambda": "lambda_op", "Self": "self_op", "transform": "transform_op", "增强": "invert",
	} {
		if got := operatorName(folder); got != want {
			t.Errorf("%q gave %q, want %q", folder, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		name := operatorName(rapid.String().Draw(t, "folder"))
		if err := (op.Spec{Name: name, Kind: op.Map}).Check(); err != nil || slices.Contains(reserved, name) {
			t.Fatal(name, err)
		}
	})
}

func TestNewTakesOnlyAnEmptyFolder(t *testing.T) {
	dir := t.TempDir()
	check(t, files{".git/HEAD": nil}.write(dir))
	_, err := New(dir, "ts")
	wantError(t, err, "assemblyscript")
	_, err = New(dir, "python")
	check(t, err)
	before := snapshot(t, dir)
	_, err = New(dir, "go")
	wantError(t, err, "is not empty")
	_, err = New(filepath.Join(dir, CasesFile), "go")
	wantError(t, err, "not a directory")
	if !maps.Equal(before, snapshot(t, dir)) {
		t.Error("a refused command changed the folder")
	}
}

func TestNextStepsQuoteTheFolder(t *testing.T) {
	python, _ := languageNamed("python")
	text := (&Project{"it's: a, b", python}).NextSteps()
	if !strings.Contains(text, `plugin build 'it'\''s: a, b'`) {
		t.Errorf("the folder is not one shell word:\n%s", text)
	}
	var doc struct {
		Plugins map[string]struct{ Command []string }
	}
	_, lines, _ := strings.Cut(text, "pipeline:\n")
	check(t, yaml.Unmarshal([]byte(lines), &doc))
	if got := doc.Plugins["aug"].Command; !slices.Equal(got, []string{"python3", "./it's: a, b/plugin.py"}) {
		t.Errorf("the pipeline's command is %q", got)
	}
}

func TestUpgradeRefreshesOnlyTheSDK(t *testing.T) {
	for _, language := range Languages() {
		t.Run(language, func(t *testing.T) {
			p, err := Open(newProject(t, language).Dir)
			check(t, err)
			if p.language.name != language {
				t.Fatalf("it was taken for %s", p.language.name)
			}
			check(t, files{p.language.source: []byte("mine"), "notes.txt": nil}.write(p.Dir))
			check(t, files{"node_modules/a.js": nil}.write(p.sdkDir()))
			want := snapshot(t, p.Dir)
			check(t, files{"LICENSE": []byte("old"), noticeFile: nil, "gone/old.txt": nil}.write(p.sdkDir()))
			for _, count := range []int{3, 0} {
				if changed, err := p.Upgrade(); err != nil || changed != count {
					t.Errorf("it changed %d files, want %d: %v", changed, count, err)
				}
			}
			if !maps.Equal(snapshot(t, p.Dir), want) {
				t.Error("the project differs from a new one with the same source")
			}
			check(t, os.Remove(filepath.Join(p.sdkDir(), noticeFile)))
			_, err = p.Upgrade()
			wantError(t, err, "no copy of an SDK")
		})
	}
}

func TestOnlySourcesAreEmbedded(t *testing.T) {
	check(t, fs.WalkDir(cedarengine.SDKs, ".", func(name string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{"target", "node_modules", "__pycache__", "testdata", wasmFile}, entry.Name()) {
			t.Errorf("%s is embedded", name)
		}
		return err
	}))
}

func TestAMissingToolchainNamesItsInstallation(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("CEDAR_PYTHON", "")
	build := func(language string) error {
		_, _, err := newProject(t, language).Build(t.Context(), BuildOptions{Options: toolchain.Options{Output: io.Discard}})
		return err
	}
	fake := func(program, prints string) {
		check(t, os.WriteFile(filepath.Join(bin, program), []byte("#!/bin/sh\necho "+prints), 0o755))
	}
	for language, want := range map[string]string{"rust": "rustup.rs", "assemblyscript": "nodejs.org", "go": "go.dev", "python": "python.org"} {
		wantError(t, build(language), want)
	}
	fake("cargo", "")
	fake("rustup", "")
	fake("rustc", filepath.Join(bin, "no-such-target"))
	wantError(t, build("rust"), "is missing. To install it: rustup target add wasm32-unknown-unknown")
	fake("node", "")
	wantError(t, build("assemblyscript"), "npm was not found")
	fake("python3", "grpcio")
	wantError(t, build("python"), "python3 -m pip install grpcio")
}

func TestOpenRefusesOtherFolders(t *testing.T) {
	for _, dir := range []string{t.TempDir(), "no-such-folder", "project.go"} {
		if _, err := Open(dir); !errors.As(err, new(*UsageError)) {
			t.Errorf("%s gave %v", dir, err)
		}
	}
}
