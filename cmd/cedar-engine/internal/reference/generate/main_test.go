package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/reference"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	t.Chdir("../../../../..")
	files, err := generated()
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date: run `make generate`", path)
		}
	}
	modules, _ := filepath.Glob(filepath.Join(pythonRoot, "*.py"))
	for _, path := range modules {
		if text, _ := os.ReadFile(path); strings.HasPrefix(string(text), reference.PythonMark) && files[path] == "" {
			t.Errorf("%s has no operators now: remove it", path)
		}
	}
}
