package source_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
)

type params = map[string]any

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cedar-source-test")
	if err = errors.Join(err, os.Setenv("CEDAR_CACHE_DIR", dir)); err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write[T string | []byte](t testing.TB, dir, name string, content T) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func openIn(t testing.TB, env op.Env, name string, raw params) (op.Dataset, error) {
	t.Helper()
	var catalog op.Catalog
	must(t, catalog.Add("", source.Provider()))
	s, _ := catalog.Source(name)
	p, err := op.NewParams(s.Spec.Params, raw)
	if err != nil {
		return nil, err
	}
	d, err := s.Open(t.Context(), p, env)
	if err == nil {
		t.Cleanup(func() { must(t, d.Close()) })
	}
	return d, err
}

func open(t testing.TB, name string, raw params) op.Dataset {
	t.Helper()
	d, err := openIn(t, op.Env{}, name, raw)
	must(t, err)
	return d
}

func refused(t testing.TB, name string, raw params, want string) {
	t.Helper()
	if _, err := openIn(t, op.Env{}, name, raw); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("opening gives the error %v, want %q", err, want)
	}
}

// read reads every sample, with only the given fields if there are any.
func read(t testing.TB, d op.Dataset, fields ...string) []op.Item {
	t.Helper()
	c := &op.Chunk{Items: make([]op.Item, d.Info().Len)}
	for i := range c.Items {
		c.Items[i].Index = int64(i)
	}
	must(t, d.Read(t.Context(), c, func(name string) bool { return len(fields) == 0 || slices.Contains(fields, name) }))
	for it := range c.Live() {
		for _, f := range it.Fields {
			if declared, ok := d.Info().Schema.Lookup(f.Name); !ok || declared.Conflicts(f.Value.Type()) {
				t.Errorf("%s has %s: %s, against the schema %s", it.Key, f.Name, f.Value.Type(), d.Info().Schema)
			}
		}
	}
	return c.Items
}

// expect compares items with lines such as `key a="text" b=1`. A line `key ! words` stands for an
// error that contains the words.
func expect(t testing.TB, items []op.Item, want ...string) {
	t.Helper()
	if len(items) != len(want) {
		t.Fatalf("got %d samples, want %d: %q", len(items), len(want), showAll(items))
	}
	for i, got := range showAll(items) {
		key, words, failed := strings.Cut(want[i], " ! ")
		if got != want[i] && (!failed || !strings.HasPrefix(got, key+" ! ") || !strings.Contains(got, words)) {
			t.Errorf("got  %.300s\nwant %.300s", got, want[i])
		}
	}
}

func showAll(items []op.Item) []string {
	lines := make([]string, len(items))
	for i, it := range items {
		if it.Err != nil {
			lines[i] = fmt.Sprint(it.Key, " ! ", it.Err)
			continue
		}
		var fields []string
		for _, f := range it.Fields {
			fields = append(fields, f.Name+"="+show(f.Value))
		}
		slices.Sort(fields)
		lines[i] = strings.Join(append([]string{it.Key}, fields...), " ")
	}
	return lines
}

func show(v record.Value) string {
	switch v.Kind {
	case record.Null:
		return "null"
	case record.String:
		return fmt.Sprintf("%q", v.Data)
	case record.Bytes:
		return fmt.Sprintf("b%q", v.Data)
	case record.List:
		items := make([]string, len(v.Items))
		for i, item := range v.Items {
			items[i] = show(item)
		}
		return "(" + strings.Join(items, " ") + ")"
	case record.Struct:
		var members []string
		for name, member := range v.Members() {
			members = append(members, name+":"+show(*member))
		}
		return "{" + strings.Join(members, " ") + "}"
	default:
		return showTensor(v)
	}
}

func showTensor(v record.Value) string {
	elements := fmt.Sprint(map[record.DType]any{
		record.Bool: record.Elements[bool](v), record.Uint8: v.Data, record.Uint16: record.Elements[uint16](v),
		record.Int32: record.Elements[int32](v), record.Int64: record.Elements[int64](v), record.Uint64: record.Elements[uint64](v),
		record.Float32: record.Elements[float32](v), record.Float64: record.Elements[float64](v),
	}[v.DType])
	if v.Type().String() == "i64" {
		return strings.Trim(elements, "[]")
	}
	return v.Type().String() + elements
}
