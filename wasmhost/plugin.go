// Package wasmhost runs WebAssembly modules as operators, within limits that keep the process safe
// whatever a module does. docs/reference/wasm-abi.md is the contract with the module.
package wasmhost

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero"

	"github.com/cedar-engine/cedar-engine/core/op"
	wf "github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmfile"
)

// Options are the settings of one plugin. The zero Options work.
type Options struct {
	Limits Limits
	// Assets are what the plugin can read, by name. They must not change after Load.
	Assets map[string][]byte
	// CacheDir, if set, keeps compiled modules. They are machine code, so nobody else may be able to
	// write there. A folder that cannot be written costs only time.
	CacheDir string
	// Log gets the plugin's log, and Memory is charged for its instances. Either may be nil.
	Log    *slog.Logger
	Memory op.Budget
}

// Plugin is a loaded module. It is safe for concurrent use.
type Plugin struct {
	limits Limits
	assets map[string][]byte
	budget op.Budget
	log    *guestLog
	code   string
	// random says that the module uses getrandom, so that its samples run one at a time, from a snapshot.
	random         bool
	mutableGlobals []uint32
	debug          *debugInfo // nil unless it is a dev build

	runtime  wazero.Runtime
	cache    wazero.CompilationCache // may be nil
	compiled wazero.CompiledModule

	specs     []op.Spec
	specsText []byte

	hasGenerators bool // its steps get a shadowCheck

	setups sync.Map // *setup by its key

	mu     sync.Mutex
	idle   []*instance
	inUse  int
	closed bool
}

// Load checks, meters and compiles a module, and starts one instance to ask for its Specs.
func Load(ctx context.Context, module []byte, options Options) (*Plugin, error) {
	limits := options.Limits.WithDefaults()
	m, err := admit(module, limits)
	if err != nil {
		return nil, err
	}
	p := &Plugin{
		limits: limits,
		assets: options.Assets,
		budget: options.Memory,
		log:    &guestLog{to: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), limits: limits},
		code:   digest(m, options.Assets),

		random:         usesGetrandom(m),
		hasGenerators:  usesGetrandom(m) || m.Custom(RandSection) != nil,
		mutableGlobals: m.MutableGlobals,
	}
	if err := p.compile(ctx, m, options.CacheDir); err != nil {
		return nil, err
	}
	if err := p.readSpecs(ctx, m.Custom(specsSection)); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	markRandom(p.specs, m)
	return p, nil
}

// admit refuses what can be refused without compiling.
func admit(module []byte, limits Limits) (*wf.Module, error) {
	if err := limits.check(); err != nil {
		return nil, err
	}
	if int64(len(module)) > limits.ModuleSize {
		return nil, limits.exceeded(ErrModuleSize)
	}
	m, err := wf.Parse(module)
	switch {
	case err != nil:
		return nil, err
	case m.MemoryPages*pageSize > limits.Memory: // wazero panics if an allocator refuses the initial size.
		return nil, limits.exceeded(ErrMemory)
	case m.TableEntries > limits.Table:
		return nil, limits.exceeded(ErrTable)
	}
	return m, checkInterface(m)
}

// digest leaves out custom sections, so that stamping or stripping a module keeps checkpoints valid.
func digest(m *wf.Module, assets map[string][]byte) string {
	text := fmt.Appendf(nil, "%x", sha256.Sum256((&wf.Module{Sections: m.Sections}).Encode()))
	for _, name := range slices.Sorted(maps.Keys(assets)) {
		text = fmt.Appendf(text, " %q %x", name, sha256.Sum256(assets[name]))
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

func (p *Plugin) readSpecs(ctx context.Context, stamped []byte) error {
	in, err := p.acquire(ctx, nil, true)
	if err != nil {
		return err
	}
	defer p.release(in)
	in.spoilt = p.random // No step could use it.
	address, err := in.call(ctx, in.module.ExportedFunction(exportSpecs))
	if err != nil {
		return fmt.Errorf("reading its specs: %w", err)
	}
	rest := in.memory.from(address)
	text, _, terminated := bytes.Cut(rest[:min(len(rest), maxSpecsSize)], []byte{0})
	if !terminated {
		return fmt.Errorf("%s returned no text that ends in a zero byte within %s", exportSpecs, size(maxSpecsSize))
	}
	if stamped != nil && !bytes.Equal(stamped, text) {
		return fmt.Errorf("its %s section differs from what its code says; rebuild it with `cedar-engine plugin build`", specsSection)
	}
	p.specsText = bytes.Clone(text)
	p.specs, err = parseSpecs(p.specsText)
	return err
}

// Provider returns the module's operators, under their bare names. They work until Close.
func (p *Plugin) Provider() op.Provider {
	var provider op.Provider
	for i, spec := range p.specs {
		if spec.Kind == op.Reader {
			continue
		}
		bind := func(cfg op.Config) (*op.Step, error) { return p.bind(i, cfg) }
		provider.Operators = append(provider.Operators, op.Operator{Spec: spec, Code: p.code, Bind: bind})
	}
	return provider
}
