package doctor

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"time"
)

// tool is a program that some users need. Its commands must all succeed, and the first prints its version.
type tool struct {
	name, purpose string
	probes        []probe
}

type probe struct {
	command []string
	works   func(output string) bool // nil if success is enough
	fix     string
}

var (
	interpreter = cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3")

	python = tool{"Python", "the Python loader and plugins", []probe{
		{command: []string{interpreter, "--version"}, fix: "install Python 3.10 or later"},
		{command: []string{interpreter, "-c", "import cedar_engine, numpy"}, fix: "install its package: the wheel, or `pip install ./sdk/python` in a checkout"},
	}}
	rust = tool{"Rust", "plugins in Rust", []probe{
		{command: []string{"cargo", "--version"}, fix: "install Rust with rustup"},
		{
			command: []string{"rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown"},
			works:   func(folder string) bool { _, err := os.Stat(folder); return err == nil },
			fix:     "rustup target add wasm32-unknown-unknown",
		},
	}}
	node = tool{"Node.js", "plugins in AssemblyScript", []probe{
		{command: []string{"node", "--version"}, fix: "install Node.js and npm"},
	}}
	golang = tool{"Go", "plugins in Go", []probe{{command: []string{"go", "version"}, fix: "install Go"}}}
)

func (t tool) check(ctx context.Context) Finding {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	version := ""
	for _, p := range t.probes {
		command := exec.CommandContext(ctx, p.command[0], p.command[1:]...)
		command.WaitDelay = time.Second
		raw, err := command.Output()
		output := strings.TrimSpace(string(raw))
		if err != nil || p.works != nil && !p.works(output) {
			return Finding{t.name, Absent, "needed only for " + t.purpose, p.fix}
		}
		version = cmp.Or(version, output)
	}
	return Finding{Name: t.name, Status: OK, Detail: version}
}
