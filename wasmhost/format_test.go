package wasmhost_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

func writeLines(t *testing.T, name, text string) string {
	t.Helper()
	content := []byte(text)
	if strings.HasSuffix(name, ".gz") {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(content)
		_ = w.Close()
		content = packed.Bytes()
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func openFormat(t *testing.T, format op.Format, raw params) (op.Dataset, error) {
	t.Helper()
	s := source.FromFormats(format)[0]
	checked, err := op.NewParams(s.Spec.Params, raw)
	if err != nil {
		t.Fatal(err)
	}
	d, err := s.Open(t.Context(), checked, op.Env{})
	if err == nil {
		t.Cleanup(func() { _ = d.Close() })
	}
	return d, err
}

func TestSource(t *testing.T) {
	t.Setenv("CEDAR_CACHE_DIR", t.TempDir())
	limits := wasmhost.Limits{Time: 200 * time.Millisecond}
	format := load(t, wasmtest.Rust(t, testPlugin), wasmhost.Options{Limits: limits}).Formats()[0]
	open := func(format op.Format, path string) op.Dataset {
		t.Helper()
		d, err := openFormat(t, format, params{"path": path})
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	read := func(d op.Dataset, indexes ...int) *op.Chunk {
		t.Helper()
		c := &op.Chunk{Items: make([]op.Item, len(indexes))}
		for i, index := range indexes {
			c.Items[i].Index = int64(index)
		}
		if err := d.Read(t.Context(), c, func(string) bool { return true }); err != nil {
			t.Fatal(err)
		}
		return c
	}

	t.Run("records in any order, compressed or not", func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 2))
		lines := make([]string, 40)
		for i := range lines {
			lines[i] = strings.Repeat("x", rng.IntN(1<<rng.IntN(18)))
		}
		for _, name := range []string{"a.txt", "a.txt.gz"} {
			order := rng.Perm(len(lines))
			d := open(format, writeLines(t, name, strings.Join(lines, "\n")+"\nhi"))
			for i, it := range read(d, order...).Items {
				if row := order[i]; it.Key != fmt.Sprint(name, ":", row) || showSample(it.Sample) != fmt.Sprintf("text=%shi key_=%d", lines[row], row) {
					t.Fatalf("row %d of %s is %s: %.80s (%v)", row, name, it.Key, showSample(it.Sample), it.Err)
				}
			}
		}
	})
	t.Run("a bad record fails alone", func(t *testing.T) {
		d := open(format, writeLines(t, "a.txt", "a\ntrap\nrefuse\nb\nspin\n!!"))
		c := read(d, 0, 1, 2, 3)
		expectError(t, c.Items[1].Err, "panicked at", "on purpose")
		c.Items = append(c.Items[:1], c.Items[2:]...)
		expect(t, c, "text=a!! key_=0 | source: refused | text=b!! key_=3")
		expectError(t, read(d, 4).Items[0].Err, "time limit")
	})
	t.Run("a bad listing fails its file", func(t *testing.T) {
		for fault, want := range map[string]string{
			"past the end": "but there are only 8", "overflow": "impossible record", "backwards": "order in which they lie",
			"endless": "more records than there are bytes", "runaway": "but there are only 8", "header": "limit is 64 KiB",
			"rereads": "time limit", "reads on": "time limit", "spins": "time limit", "traps": "on purpose",
		} {
			names := []string{"a.txt"}
			if strings.Contains(want, "only 8") {
				names = append(names, "a.txt.gz")
			}
			for _, name := range names {
				_, err := openFormat(t, format, params{"path": writeLines(t, name, "ab\ncd\n!!"), "fault": fault})
				expectError(t, err, name+": ", want)
			}
		}
	})
	t.Run("other code uses no old index", func(t *testing.T) {
		path := writeLines(t, "a.txt", "a\n!!")
		before := open(format, path)
		changed := format
		changed.Code = "other"
		changed.Bind = func(op.Params) (op.FormatReader, error) { return format.Bind(op.Params{"fault": "traps"}) }
		_, err := openFormat(t, changed, params{"path": path})
		expectError(t, err, "on purpose")

		changed.Bind = format.Bind
		after := open(changed, path)
		old, _ := before.(op.Versioned).Version(t.Context(), 0)
		if now, _ := after.(op.Versioned).Version(t.Context(), 0); now == old || after.Info().Fingerprint == before.Info().Fingerprint {
			t.Error("a cache or a checkpoint would take other code's samples for its own")
		}
	})
}
