package toolchain

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
)

// listGoFiles prints the files of the packages that come from a folder, and not from the module cache.
const listGoFiles = `{{with .Module}}{{if or .Main (and .Replace (not .Replace.Version))}}{{.GoMod}}
{{range $.GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range $.EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}{{end}}{{end}}`

func (b *builder) goWasm(ctx context.Context) ([]byte, error) {
	flags := []string{"-buildmode=c-shared", "-o", b.output()}
	if !b.Dev {
		flags = append(flags, "-ldflags=-s")
	}
	build, err := b.goCommand(ctx, "build", flags...)
	if err != nil {
		return nil, err
	}
	build.Env = append(build.Env, "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	module, err := b.produce("go", build)
	if err != nil {
		return nil, err
	}
	list, err := b.goCommand(ctx, "list", "-deps", "-f", listGoFiles)
	if err != nil {
		return nil, err
	}
	var files strings.Builder
	list.Env, list.Stdout = build.Env, &files
	err = b.run("go", list)
	b.read = strings.FieldsFunc(files.String(), func(r rune) bool { return r == '\n' })
	return module, err
}

// GoProgram builds the Go project in dir as a native program, at an absolute path.
func GoProgram(ctx context.Context, dir, program string, options Options) error {
	b, err := newBuilder(dir, options)
	if err != nil {
		return err
	}
	cmd, err := b.goCommand(ctx, "build", "-o", program)
	if err != nil {
		return err
	}
	return b.run("go", cmd)
}

func (b *builder) goCommand(ctx context.Context, verb string, flags ...string) (*exec.Cmd, error) {
	goTool, err := Need("go", "get Go from https://go.dev/dl, or run `conda install -c conda-forge go`")
	if err != nil {
		return nil, err
	}
	// Checkpoints and caches know a plugin by its bytes, which must not change with its folder or commit.
	args := append([]string{verb, "-trimpath", "-buildvcs=false"}, flags...)
	var env []string
	if exists(filepath.Join(b.dir, "cedar-sdk", "COPIED.txt")) {
		// The project stands alone, whatever workspace lies above it, and go.mod follows the SDK's needs.
		env = []string{"GOWORK=off"}
		if !exists(filepath.Join(b.dir, "vendor")) {
			args = append(args, "-mod=mod")
		}
	}
	cmd := b.tool(ctx, goTool, append(args, ".")...)
	cmd.Env = append(cmd.Environ(), env...)
	return cmd, nil
}
