package toolchain

import (
	"context"
	"io/fs"
	"os"
)

// c builds freestanding C, which has no SDK and follows docs/reference/wasm-abi.md by itself.
func (b *builder) c(ctx context.Context) ([]byte, error) {
	const install = "`apt install clang lld`, or `brew install llvm lld`"
	clang, err := Need("clang", install)
	if err != nil {
		return nil, err
	}
	// clang prints the bare name of a linker that it cannot find.
	linker, err := Ask(ctx, b.dir, clang, "--target=wasm32", "-print-prog-name=wasm-ld")
	if err != nil {
		return nil, err
	}
	if _, err := Need(linker, install); err != nil {
		return nil, err
	}
	sources, err := fs.Glob(os.DirFS(b.dir), "*.c")
	if err != nil {
		return nil, err
	}
	args := []string{"--target=wasm32", "-O2", "-msimd128", "-mbulk-memory", "-nostdlib", "-Wl,--no-entry", "-o", b.output()}
	if b.Dev {
		args = append(args, "-O1", "-gdwarf-4")
	}
	for _, source := range sources {
		args = append(args, "./"+source)
	}
	return b.produce("clang", b.tool(ctx, clang, args...))
}
