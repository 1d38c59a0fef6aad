package pipeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Limits on a document.
const (
	maxBytes  = 16 << 20
	maxDepth  = 64
	maxValues = 1 << 20
	maxSteps  = 1024
)

// Load reads the document in a file.
func Load(path string) (*Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, &Error{Err: fmt.Errorf("cannot read the pipeline: %w", err)}
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, &Error{Err: fmt.Errorf("cannot read the pipeline: %w", err)}
	}
	return Parse(data, path)
}

// Parse reads a document in YAML or JSON. The path names it in errors, and its folder is where
// relative paths start.
func Parse(data []byte, path string) (*Document, error) {
	root, err := parseYAML(data, path)
	if err != nil {
		return nil, err
	}
	doc := &Document{Path: path, Text: data}
	if doc.Dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	// A newer document is refused for its version, not for the first key that it adds.
	entries, err := root.entries("the document")
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == "version" }); i >= 0 {
		if v := entries[i].value; v.Value != strconv.Itoa(Version) {
			return nil, v.pos().Errorf("the document has version %q, and this engine reads version %d", v.Value, Version)
		}
	}
	var steps node
	err = root.read("the document", readers{
		"version":  func(node) error { return nil },
		"seed":     doc.readSeed,
		"plugins":  doc.readPlugins,
		"source":   doc.readSource,
		"steps":    func(n node) error { steps = n; return nil },
		"on_error": doc.readOnError,
		"lanes":    func(n node) error { return n.count("lanes", &doc.Lanes) },
		"tuning":   doc.readTuning,
	})
	if err != nil {
		return nil, err
	}
	if doc.Source.Op == "" {
		return nil, root.pos().Errorf("the document has no source; add one, such as `source: {image_folder: {path: data}}`")
	}
	if doc.Steps, err = doc.readSteps(steps); err != nil {
		return nil, err
	}
	return doc, nameSteps(doc.Steps)
}

var (
	syntaxError = regexp.MustCompile(`^yaml: line (\d+): (.*)`)
	jsonEscape  = regexp.MustCompile(`\\[\\/]|(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)
)

func parseYAML(data []byte, path string) (node, error) {
	whole := Pos{File: path}
	if len(data) > maxBytes {
		return node{}, whole.Errorf("the document is larger than the limit of %d MiB", maxBytes>>20)
	}
	if json.Valid(data) {
		// JSON writers may escape a slash, or an emoji as two halves, which the YAML parser refuses.
		data = jsonEscape.ReplaceAllFunc(data, func(escape []byte) []byte {
			var text string
			if escape[1] == '\\' || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text) != nil {
				return escape
			}
			return []byte(text)
		})
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return node{}, whole.Errorf("the document is empty")
	case err != nil:
		if m := syntaxError.FindStringSubmatch(err.Error()); m != nil {
			line, _ := strconv.Atoi(m[1])
			return node{}, Pos{path, line, 1}.Errorf("not valid YAML: %s%s", m[2], tabAdvice(data, line))
		}
		return node{}, whole.Errorf("not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || !(node{Node: &second}).child(0).isNull()) {
		return node{}, whole.Errorf("the file holds more than one YAML document")
	}
	root, budget := node{&document, path}.child(0), maxValues
	return root, root.checkSize(0, &budget)
}

// tabAdvice names a tab in a line's indentation, which the parser's own messages may not.
func tabAdvice(data []byte, number int) string {
	for line := range bytes.Lines(data) {
		if number--; number == 0 && bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) {
			return "; indent with spaces, not tabs"
		}
	}
	return ""
}

func (d *Document) readSeed(n node) error {
	if n.ShortTag() != "!!int" || n.Decode(&d.Seed) != nil {
		return n.pos().Errorf("seed must be an integer from 0 to 2^64-1")
	}
	return nil
}

func (d *Document) readSource(n node) error {
	if !n.isMap() || len(n.Content) != 2 {
		return n.pos().Errorf("source must be one name with its parameters, such as `image_folder: {path: data}`")
	}
	name := n.child(0)
	args, err := newArgs(n.child(1), name.pos())
	d.Source = Step{Op: name.Value, ID: name.Value, Args: args, Pos: name.pos()}
	return err
}

var pluginName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (d *Document) readPlugins(n node) error {
	entries, err := n.entries("plugins")
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !pluginName.MatchString(e.name) {
			return e.key.pos().Errorf("%q cannot name a plugin: use letters, digits and underscores", e.name)
		}
		p := Plugin{Name: e.name, Pos: e.key.pos(), rest: Args{pos: e.key.pos()}}
		if err := p.read(e.value); err != nil {
			return err
		}
		if (p.Ref == "") == (len(p.Command) == 0) {
			return p.Pos.Errorf("plugin %s needs either a path or a command", p.Name)
		}
		d.Plugins = append(d.Plugins, p)
	}
	return nil
}

func (p *Plugin) read(n node) error {
	if n.isScalar() {
		return n.text("a plugin", &p.Ref)
	}
	entries, err := n.entries("a plugin")
	for _, e := range entries {
		switch e.name {
		case "path":
			err = e.value.text("path", &p.Ref)
		case "command":
			err = e.value.texts("command", &p.Command)
		case "lock":
			err = e.value.text("lock", &p.Pinning.Lock)
		case "locked":
			err = e.value.flag("locked", &p.Pinning.Locked)
		case "offline":
			err = e.value.flag("offline", &p.Pinning.Offline)
		default:
			p.rest.entries = append(p.rest.entries, e)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (d *Document) readOnError(n node) error {
	const forms = "use `fail` or `{skip: {max_fraction: 0.001}}`"
	if n.isScalar() && n.Value == "fail" {
		return nil
	}
	if !n.isMap() {
		return n.pos().Errorf("on_error cannot be %q: %s", n.Value, forms)
	}
	given := false
	err := n.read("on_error", readers{"skip": func(skip node) error {
		args, err := newArgs(skip, skip.pos())
		if err != nil {
			return err
		}
		params, err := args.Params([]op.Param{{Name: "max_fraction", Type: op.Float, Required: true, Min: new(0.0), Max: new(1.0)}})
		d.MaxSkipFraction, given = params.Float("max_fraction"), true
		return err
	}})
	if err == nil && !given {
		return n.pos().Errorf("on_error needs a limit: %s", forms)
	}
	return err
}

func (d *Document) readTuning(n node) error {
	t := &d.Tuning
	cache := readers{
		"memory": func(n node) error { t.CacheMemory = new(int64); return n.size("cache.memory", t.CacheMemory) },
		"dir":    func(n node) error { return n.text("cache.dir", &t.CacheDir) },
		"disk":   func(n node) error { return n.size("cache.disk", &t.CacheDisk) },
	}
	err := n.read("tuning", readers{
		"workers": func(n node) error { return n.count("workers", &t.Workers) },
		"memory":  func(n node) error { return n.size("memory", &t.Memory) },
		"cache": func(n node) error {
			if n.isScalar() {
				return n.pos().Errorf("cache must be a map: `{memory: 0}` turns it off, and `{dir: FOLDER}` keeps it on disk")
			}
			return n.read("cache", cache)
		},
	})
	if t.CacheDir != "" && !filepath.IsAbs(t.CacheDir) {
		t.CacheDir = filepath.Join(d.Dir, t.CacheDir)
	}
	return err
}
