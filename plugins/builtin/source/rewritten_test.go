package source_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// touch repeats a change until the file system's coarse clock shows it.
func touch(t *testing.T, path string, change func()) {
	t.Helper()
	touched := func() uint64 {
		info, err := storage.Local().Stat(t.Context(), path)
		must(t, err)
		return info.Touched
	}
	for before := touched(); touched() == before; {
		change()
	}
}

func TestAFileRewrittenInPlaceDeliversNothingNew(t *testing.T) {
	longAgo := time.Unix(1e9, 0)
	for source, content := range map[string]string{
		"lines": "old one\nold two\n", "jsonl": `{"t": "old"}` + "\n" + `{"t": "old"}`, "csv": "t,n\nold,1\nold,2\n",
	} {
		for name, keepsTime := range map[string]bool{"plainly": false, "keeping its time": true} {
			t.Run(source+"/"+name, func(t *testing.T) {
				p := file(t, content, nil)
				path := p["path"].(string)
				must(t, os.Chtimes(path, longAgo, longAgo))
				d := open(t, source, p)
				want := showAll(read(t, d))

				touch(t, path, func() { must(t, os.Chmod(path, 0o640)) })
				expect(t, read(t, d), want...)

				touch(t, path, func() {
					must(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "old", "new")), 0o600))
					if keepsTime {
						must(t, os.Chtimes(path, longAgo, longAgo))
					}
				})
				for _, it := range read(t, d) {
					if !op.IsFatal(it.Err) || !strings.Contains(it.Err.Error(), "changed during the run") {
						t.Errorf("%s gives %v", it.Key, it.Err)
					}
				}
			})
		}
	}
}

func TestABlockOfARewrittenFileIsNotDelivered(t *testing.T) {
	content := manyLines(3000)
	packed := gzipped(t, strings.Repeat(content, 1+(5<<20)/len(content)))
	p := file(t, packed, nil)
	d := open(t, "lines", p)
	sample := func(index int64) error {
		_, _, err := load(t, d, op.Cursor{Offset: index})
		return err
	}
	must(t, sample(0))
	path := p["path"].(string)
	touch(t, path, func() { must(t, os.WriteFile(path, make([]byte, len(packed)), 0o600)) })
	if err := sample(d.Info().Segments[1].First); !op.IsFatal(err) {
		t.Errorf("a block that is read after the change gives %v", err)
	}
}
