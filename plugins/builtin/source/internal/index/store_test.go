package index

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func fill(w *Writer) error {
	for row := range int64(10000) {
		w.Add(Entry{Start: row * 1000, Length: row % 999, Line: 2*row + 1})
		w.Put([]byte("a blob between the pages"))
	}
	return nil
}

func TestOneOfManyBuilds(t *testing.T) {
	dir := t.TempDir()
	var builds atomic.Int32
	building, release := make(chan struct{}), make(chan struct{})
	req := Request{Paths: []string{filepath.Join(dir, "x")}, Wait: true, Build: func(w *Writer) error {
		if builds.Add(1) == 1 {
			close(building)
		}
		<-release
		return fill(w)
	}}
	// What a killed builder left behind is in nobody's way.
	if err := os.WriteFile(filepath.Join(dir, "x.part"), make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	var ranks sync.WaitGroup
	for range 8 {
		ranks.Go(func() {
			if stored, err := Get(t.Context(), req); err != nil || stored.Count != 10000 {
				t.Error(stored, err)
			}
		})
	}
	<-building
	impatient := req
	impatient.Wait = false
	if _, err := Get(t.Context(), impatient); !errors.Is(err, ErrBusy) {
		t.Errorf("asking during the build gives %v", err)
	}
	close(release)
	ranks.Wait()
	if left, _ := os.ReadDir(dir); builds.Load() != 1 || len(left) != 1 {
		t.Errorf("it was built %d times, and left %v", builds.Load(), left)
	}
}

func TestEntriesAcrossPages(t *testing.T) {
	var buf bytes.Buffer
	if _, err := (Request{Build: fill}).write(&buf); err != nil {
		t.Fatal(err)
	}
	r := bytes.NewReader(buf.Bytes())
	x, err := parse(r, r.Size())
	if err != nil {
		t.Fatal(err)
	}
	entries, err := x.Entries(r, nil, 4000, 6000)
	if err != nil || len(entries) != 6000 || len(x.Blocks) != 5 {
		t.Fatal(len(entries), len(x.Blocks), err)
	}
	for i, e := range entries {
		if row := int64(4000 + i); e != (Entry{Start: row * 1000, Length: row % 999, Line: 2*row + 1}) {
			t.Fatalf("row %d is %+v", row, e)
		}
	}
}

func FuzzParse(f *testing.F) {
	var buf bytes.Buffer
	_, _ = Request{Build: func(w *Writer) error { w.Add(Entry{Start: 1, Length: 2, Line: 3}); return nil }}.write(&buf)
	f.Add(buf.Bytes())
	f.Fuzz(func(_ *testing.T, data []byte) {
		r := bytes.NewReader(data)
		if x, err := parse(r, r.Size()); err == nil {
			_, _ = x.Entries(r, nil, 0, x.Count)
		}
	})
}
