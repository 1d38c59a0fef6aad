package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

const installNode = "get Node.js 20 or later, with npm, from https://nodejs.org, or run `conda install -c conda-forge nodejs`"

// assemblyScript uses the compiler that the SDK pins, since the SDK's transform reads its syntax tree.
func (b *builder) assemblyScript(ctx context.Context) ([]byte, error) {
	node, err := Need("node", installNode)
	if err != nil {
		return nil, err
	}
	configPath := filepath.Join(b.dir, "asconfig.json")
	var config struct{ Extends string }
	if err := readJSON(configPath, &config); err != nil {
		return nil, err
	}
	sdk := filepath.Dir(config.Extends)
	if !filepath.IsAbs(sdk) {
		sdk = filepath.Join(b.dir, sdk)
	}
	if config.Extends == "" || !exists(filepath.Join(sdk, "exports.ts")) {
		return nil, fmt.Errorf(`%s must build on the SDK's, as in "extends": "./cedar-sdk/asconfig.json"`, configPath)
	}
	if err := b.installPackages(ctx, sdk); err != nil {
		return nil, err
	}
	// The compiler resolves the SDK's transform only if the configuration's path is absolute.
	asc := filepath.Join(sdk, "node_modules", "assemblyscript", "bin", "asc.js")
	args := append(b.nodeFlags(ctx, node), asc, "--config", configPath, "--outFile", b.output())
	if b.Dev {
		args = append(args, "--debug", "--optimizeLevel", "0")
	}
	b.read = append(b.read, configPath, filepath.Join(b.dir, "package-lock.json"), filepath.Join(sdk, "asconfig.json"), filepath.Join(sdk, "package.json"))
	library, _ := filepath.Glob(filepath.Join(sdk, "lib", "cedar", "*.ts"))
	for _, path := range library {
		b.followImports(path)
	}
	for _, name := range b.sources() {
		b.followImports(filepath.Join(b.dir, name))
	}
	return b.produce("asc", b.tool(ctx, node, args...))
}

var relativeImport = regexp.MustCompile(`(?:from|import)\s*["'](\.[^"']*)["']`)

// followImports notes a file and all that it imports by path, which may lie outside the project. asc lists none.
func (b *builder) followImports(path string) {
	text, err := os.ReadFile(path)
	if err != nil || slices.Contains(b.read, path) {
		return
	}
	b.read = append(b.read, path)
	for _, match := range relativeImport.FindAllSubmatch(text, -1) {
		imported := filepath.Join(filepath.Dir(path), string(match[1]))
		b.followImports(imported + ".ts")
		b.followImports(filepath.Join(imported, "index.ts"))
	}
}

func (b *builder) nodeFlags(ctx context.Context, node string) []string {
	flags := []string{"--enable-source-maps"} // Without it, asc starts a second Node.js that has it.
	// The compiler's optimizer is itself Wasm, and optimizing that takes longer than it saves on a plugin.
	// The flag is V8's, which may drop it.
	const quickWasm = "--liftoff-only"
	if _, err := Ask(ctx, b.dir, node, quickWasm, "--eval", "0"); err == nil {
		flags = append(flags, quickWasm)
	}
	return flags
}

// installPackages gets the compiler if it is missing or has another version, and then the project's
// own packages if it has none yet.
func (b *builder) installPackages(ctx context.Context, sdk string) error {
	var pinned struct {
		DevDependencies struct{ AssemblyScript string }
	}
	if err := readJSON(filepath.Join(sdk, "package.json"), &pinned); err != nil {
		return err
	}
	var installed struct{ Version string }
	err := readJSON(filepath.Join(sdk, "node_modules", "assemblyscript", "package.json"), &installed)
	// npm writes its own record last, so without one an install was cut short.
	complete := err == nil && exists(filepath.Join(sdk, "node_modules", ".package-lock.json"))
	if !complete || installed.Version != pinned.DevDependencies.AssemblyScript {
		if err := b.npm(ctx, sdk, "ci"); err != nil {
			return err
		}
	}
	if exists(filepath.Join(b.dir, "package.json")) && !exists(filepath.Join(b.dir, "node_modules")) {
		return b.npm(ctx, b.dir, "install")
	}
	return nil
}

func (b *builder) npm(ctx context.Context, dir, verb string) error {
	npm, err := Need("npm", installNode)
	if err != nil {
		return err
	}
	cmd := b.tool(ctx, npm, verb, "--include=dev", "--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier")
	cmd.Dir = dir
	return b.run("npm", cmd)
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
