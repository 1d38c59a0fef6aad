package toolchain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/wasmhost"
)

const sandbox = "a plugin runs as Wasm, with no files, network, threads, clock, JavaScript or C library"

// stubs are the parts of std that compile for Wasm, and fail when they are called.
var stubs = []struct {
	what string
	// messages are those of the failure, which are in a module only if its code can get there.
	messages []string
	// symbols are parts of the mangled names by which a crate calls it.
	symbols []string
}{
	{"files, the network or other programs", []string{"operation not supported on this platform"}, []string{"3std2fs", "3std3net3tcp", "3std3net3udp", "7Command"}},
	{"threads", []string{"failed to spawn thread", "can't sleep"}, []string{"6Thread3new", "6thread5sleep", "9functions5sleep"}},
	{"the clock", []string{"time not implemented on this platform"}, []string{"7Instant3now", "10SystemTime3now"}},
}

// warnOfStubs does not fail the build, since many crates have such calls on paths that a plugin never takes.
func (b *builder) warnOfStubs(module []byte, built []artifact) {
	var found string
	for _, stub := range stubs {
		if containsAny(module, stub.messages) {
			found += fmt.Sprintf("\n  %s, in %s", stub.what, usersOf(built, append(inBitcode(stub.messages), stub.symbols...)...))
		}
	}
	if found != "" {
		b.Log.Warn("the plugin has code that cannot work in Wasm. A sample fails if it gets to a use of:" + found +
			"\nRead files as assets, and turn off a crate's features for the rest. The engine runs samples in parallel by itself")
	}
}

// inBitcode returns texts as they may lie in LLVM's bitcode, which starts a constant at any bit. A call that
// has been inlined leaves only its message.
func inBitcode(texts []string) (shifted []string) {
	for _, text := range texts {
		for shift := range 8 {
			form := make([]byte, len(text)-1)
			for i := range form {
				form[i] = text[i]>>shift | text[i+1]<<(8-shift)
			}
			shifted = append(shifted, string(form))
		}
	}
	return shifted
}

func containsAny(data []byte, texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(data, []byte(text)) })
}

// usersOf names the dependencies whose compiled code holds one of some texts.
func usersOf(built []artifact, texts ...string) string {
	var names []string
	for _, a := range built {
		path := a.file(".rlib")
		if !strings.Contains(path, rustTarget) { // It is no library, or one for build scripts and macros.
			continue
		}
		if code, err := os.ReadFile(path); err == nil && containsAny(code, texts) {
			names = append(names, a.Target.Name)
		}
	}
	if names == nil {
		return "the plugin's own code, or generic code that it calls"
	}
	slices.Sort(names)
	return "the crate " + strings.Join(slices.Compact(names), " or ")
}

// checkImports adds the crate to the host's error for a function that it lacks.
func (b *builder) checkImports(ctx context.Context, module []byte, built []artifact) error {
	missing, ok := errors.AsType[*wasmhost.ImportError](wasmhost.Check(module))
	switch {
	case !ok:
		return nil
	case strings.Contains(missing.Module, "wbindgen"):
		return fmt.Errorf("the plugin calls JavaScript through wasm-bindgen, but %s. "+
			"Turn off the js, wasm_js or wasmbind feature of the crate that needs it, or drop that crate%s", sandbox, b.dependents(ctx, "wasm-bindgen"))
	}
	return fmt.Errorf("%w. It is called in %s, and %s", missing, usersOf(built, missing.Name), sandbox)
}

var failedCrate = regexp.MustCompile("error[^ ]* (failed to run custom build command for|could not compile) `([^` ]+)")

// explainCargo says why a dependency did not build. The author's own errors need nothing added.
func (b *builder) explainCargo(ctx context.Context, failure error, messages string) error {
	match := failedCrate.FindStringSubmatch(messages)
	if match == nil {
		return failure
	}
	crate := match[2]
	if local := regexp.MustCompile(`Compiling\S* ` + regexp.QuoteMeta(crate) + ` v\S+ \(/`); local.MatchString(messages) {
		return failure
	}
	why := "does not build for " + rustTarget + ". Look for a feature that leaves out its use of the operating system, or for another crate"
	if strings.Contains(messages, "cc-rs") || strings.Contains(messages, "pkg-config") || strings.Contains(messages, "cmake") {
		why = "has C code. That builds only with a clang that targets wasm32, and only if it needs no libc. Look for a feature or a crate in pure Rust"
	}
	return fmt.Errorf("%w\nThe crate %s %s: %s%s", failure, crate, why, sandbox, b.dependents(ctx, crate))
}

// dependents shows how a crate came into the project.
func (b *builder) dependents(ctx context.Context, crate string) string {
	tree, err := Ask(ctx, b.dir, "cargo", "tree", "--offline", "--target", rustTarget, "--edges", "normal", "--invert", crate)
	if err != nil || tree == "" {
		return ""
	}
	return "\n" + tree
}

// artifact is cargo's message about a crate that it has built.
type artifact struct {
	Manifest  string `json:"manifest_path"`
	Package   string `json:"package_id"`
	Target    struct{ Name string }
	Filenames []string
}

func (a artifact) file(extension string) string {
	if i := slices.IndexFunc(a.Filenames, func(name string) bool { return filepath.Ext(name) == extension }); i >= 0 {
		return a.Filenames[i]
	}
	return ""
}
