package core_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
)

func cached(steps, cache string) string {
	return fmt.Sprintf("source: {numbers: {n: 200, width: 1000}}\nsteps: [shuffle, %s, noise, {batch: 10}]\ntuning: {cache: %s}", steps, cache)
}

// Without prefetch, epochs do not overlap, so the counts are exact.
var inTurn = core.Options{Optimize: "cache,fuse"}

func TestTheHitRatioIsTheShareThatFits(t *testing.T) {
	for memory, want := range map[string]int{"430KB": 50, "860KB": 100, "2MB": 200} {
		w := new(world)
		l := w.open(t, cached("costly", "{memory: "+memory+"}"), inTurn)
		for range 4 {
			epoch(t, l)
		}
		hits := int(l.Stats().Cache.Hits)
		if hits > 3*want || hits < 3*want-15 || len(w.seen("costly")) != 800-hits || len(w.seen("noise")) != 800 {
			t.Errorf("with %s: %d hits, %d costly calls, %d random ones", memory, hits, len(w.seen("costly")), len(w.seen("noise")))
		}
	}
}

type diskCache struct {
	*testing.T
	dir, limit string
	log        bytes.Buffer
}

// run returns an epoch's digest, and how many samples it had to compute.
func (d *diskCache) run(w *world, steps string) (string, int) {
	o := inTurn
	o.Log = slog.New(slog.NewTextHandler(&d.log, nil))
	l := w.open(d, cached(steps, fmt.Sprintf("{memory: 0, dir: %q, disk: %s}", d.dir, d.limit)), o)
	defer l.Close()
	return digest(epoch(d, l)...), len(w.seen("costly"))
}

func (d *diskCache) files() []string {
	files, _ := filepath.Glob(filepath.Join(d.dir, "*", "*", "*.slab"))
	return files
}

// bytes is the size of all the slabs and their indexes.
func (d *diskCache) bytes() (total int64) {
	files, _ := filepath.Glob(filepath.Join(d.dir, "*", "*", "*.*"))
	for _, file := range files {
		info, err := os.Stat(file)
		check(d, err)
		total += info.Size()
	}
	return total
}

func TestTheDiskCacheOutlivesRunsAndMissesOnChanges(t *testing.T) {
	d := &diskCache{T: t, dir: t.TempDir(), limit: "1GB"}
	want, _ := d.run(new(world), "costly")
	if got, computed := d.run(new(world), "costly"); got != want || computed != 0 {
		t.Errorf("a warm run computed %d samples", computed)
	}
	if got, computed := d.run(new(world), "{costly: 5}"); got == want || computed != 200 {
		t.Errorf("with another parameter it computed %d samples", computed)
	}
	if got, computed := d.run(&world{version: 1}, "costly"); got == want || computed != 200 {
		t.Errorf("with changed input it computed %d samples", computed)
	}
	entries, err := core.CacheList(d.dir)
	if err != nil || len(entries) != 2 || entries[0].Samples+entries[1].Samples != 600 || !strings.Contains(entries[0].Label, "after costly") {
		t.Errorf("listed %+v, %v", entries, err)
	}
	mine := filepath.Join(d.dir, "notes.txt")
	check(t, os.WriteFile(mine, nil, 0o666))
	check(t, core.CacheClear(d.dir))
	if _, err := os.Stat(mine); err != nil || len(d.files()) > 0 {
		t.Errorf("clearing left %d files, and the user's own: %v", len(d.files()), err)
	}
}

func TestADamagedDiskCacheCostsOnlyTime(t *testing.T) {
	d := &diskCache{T: t, dir: t.TempDir(), limit: "1GB"}
	want, _ := d.run(new(world), "costly")
	files := d.files()
	slab, index := files[0], strings.TrimSuffix(files[0], "slab")+"index"
	for i, damage := range []struct {
		file   string
		change func([]byte) []byte
	}{
		{slab, func(data []byte) []byte { return append([]byte{data[0] ^ 1}, data[1:]...) }},
		{slab, func(data []byte) []byte { return data[:len(data)-1] }},
		{index, func(data []byte) []byte { return slices.Concat(data[:70], []byte{data[70] ^ 1}, data[71:]) }},
		{index, func(data []byte) []byte { return data[:len(data)-49] }}, // Its last record is lost already.
	} {
		data, err := os.ReadFile(damage.file)
		check(t, err)
		check(t, os.WriteFile(damage.file, damage.change(data), 0o666))
		check(t, os.WriteFile(filepath.Join(d.dir, "cedar-v2", "usage"), []byte("junk, and more of it than belongs"), 0o666))
		for _, missing := range []int{1, 0} {
			if got, computed := d.run(new(world), "costly"); got != want || computed != missing {
				t.Errorf("after damage %d it computed %d samples, want %d", i, computed, missing)
			}
		}
	}
	if !strings.Contains(d.log.String(), "damaged") {
		t.Errorf("no warning in %q", d.log.String())
	}

	// A partition that cannot be written to fails as a full disk does.
	partition := filepath.Dir(slab)
	check(t, os.RemoveAll(partition))
	check(t, os.WriteFile(partition, nil, 0o666))
	if got, _ := d.run(new(world), "costly"); got != want || !strings.Contains(d.log.String(), "cannot write") {
		t.Errorf("logged %q", d.log.String())
	}
}

func TestLoadersShareADiskCacheWithinItsLimit(t *testing.T) {
	dir := t.TempDir()
	want := digest(epoch(t, open(t, cached("costly", "{memory: 0}"), core.Options{}))...)
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			if got, _ := (&diskCache{T: t, dir: dir, limit: "800KiB"}).run(new(world), "costly"); got != want {
				t.Error("the batches differ")
			}
		})
	}
	all.Wait()
	d := &diskCache{T: t, dir: dir, limit: "800KiB"}
	if n := d.bytes(); n < 720<<10 || n > 800<<10 {
		t.Errorf("the files have %d bytes", n)
	}
	// A pipeline that has changed takes over the room of the old one.
	d.run(new(world), "{costly: 5}")
	if _, computed := d.run(new(world), "{costly: 5}"); computed > 110 || d.bytes() > 800<<10 {
		t.Errorf("computed %d samples, with %d bytes", computed, d.bytes())
	}
}
