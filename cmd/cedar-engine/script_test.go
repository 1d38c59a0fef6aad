package main

import (
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"cedar-engine": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("CEDAR_CACHE_DIR", filepath.Join(env.WorkDir, ".cache"))
			return writeImages(filepath.Join(env.WorkDir, "data"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs `exits STATUS PROGRAM ARGS...`, and checks the exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// writeImages writes 0.jpg to 4.jpg, each 40 by 30, in the class folders cat and dog.
func writeImages(root string) error {
	for i := range 10 {
		picture := image.NewGray(image.Rect(0, 0, 40, 30))
		for p := range picture.Pix {
			picture.Pix[p] = uint8(p * (i + 1) / 5)
		}
		path := filepath.Join(root, []string{"cat", "dog"}[i/5], fmt.Sprintf("%d.jpg", i%5))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := errors.Join(jpeg.Encode(file, picture, nil), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
