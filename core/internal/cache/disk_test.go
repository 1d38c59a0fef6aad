package cache

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func textOf(index int64) string { return strings.Repeat(fmt.Sprint(index, " "), 1+int(index%50)) }

// hits fails the test if a hit is not what was put.
func hits(t testing.TB, v *View, samples int64) (n int64) {
	for i := range samples {
		if it, hit := get(v, i); hit {
			n++
			if !it.Get("text").Equal(record.NewString(textOf(i))) {
				t.Errorf("sample %d became %+v", i, it)
			}
		}
	}
	return n
}

func TestRunningWritersSeeEachOthersSamplesInFewFiles(t *testing.T) {
	const samples, workers = 4000, 16
	dir := t.TempDir()
	views := []*View{onDisk(t, dir, 0), onDisk(t, dir, 0)}
	var group sync.WaitGroup
	for w := range int64(workers) {
		group.Go(func() {
			for i := w; i < samples; i += workers {
				put(views[w%2], i, textOf(i))
			}
		})
	}
	group.Wait()
	// Neither is closed, which is how a kill leaves them.
	for _, v := range append(views, onDisk(t, dir, 0)) {
		if n := hits(t, v, samples); n != samples {
			t.Errorf("%d hits of %d", n, samples)
		}
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*.slab")); len(files) > 2*writersAtOnce {
		t.Errorf("%d slabs", len(files))
	}
}

func TestAWriterCarriesOnAfterAClear(t *testing.T) {
	const samples = 2000
	dir := t.TempDir()
	v := onDisk(t, dir, 1<<20)
	for i := range int64(samples) {
		if i == 100 {
			if err := Clear(dir); err != nil {
				t.Fatal(err)
			}
		}
		put(v, i, textOf(i))
	}
	v.Close()
	used, _ := readUsage(dir)
	if n := hits(t, onDisk(t, dir, 1<<20), samples); n < samples-200 || used != total(partitions(dir)) {
		t.Errorf("%d hits, and %d bytes counted of %d", n, used, total(partitions(dir)))
	}
}

func TestDamageNeverGivesAWrongSample(t *testing.T) {
	const samples = 100
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for range 60 {
		v := onDisk(t, dir, 0)
		v.disk.log = slog.New(slog.DiscardHandler)
		hits(t, v, samples)
		for i := range int64(samples) {
			put(v, i, textOf(i))
		}
		if n := hits(t, v, samples); n != samples {
			t.Fatalf("%d hits after the rest were put again", n)
		}
		v.Close()
		files, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*.*"))
		file := files[random.IntN(len(files))]
		data, _ := os.ReadFile(file)
		if at := random.IntN(len(data) + 1); at == len(data) || random.IntN(2) == 0 {
			data = data[:at]
		} else {
			data[at] ^= 1 << random.IntN(8)
		}
		if err := os.WriteFile(file, data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheIndexOfTheDiskTierStaysInItsShareOfTheBudget(t *testing.T) {
	budget := &memory.Budget{}
	store := Open(Config{Dir: t.TempDir(), DiskIndex: 10 * entryMemory, Budget: budget, Log: slog.Default()})
	v := store.View(numbered{}, "results", "")
	for i := range int64(20) {
		put(v, i, textOf(i))
	}
	if n := hits(t, v, 20); n != 10 || budget.Used() != 10*entryMemory {
		t.Errorf("%d hits, for %d bytes", n, budget.Used())
	}
	if store.Close(); budget.Used() != 0 {
		t.Errorf("%d bytes are left", budget.Used())
	}
}

// edition is data that may change, and that counts the questions about it.
type edition struct{ number, asked int }

func (e *edition) Version(_ context.Context, index int64) (string, error) {
	e.asked++
	return fmt.Sprint(e.number, " ", index), nil
}

func TestAHitAsksNothingOfStorageButALaterLoaderDoes(t *testing.T) {
	dir, data, shared := t.TempDir(), &edition{}, NewMemory(0, &memory.Budget{})
	open := func(rank int) *View {
		store := Open(Config{Dir: dir, DiskIndex: 1 << 20, Budget: &memory.Budget{}, Shared: shared, Reader: Reader{Rank: rank, World: 3}})
		t.Cleanup(store.Close)
		v := store.View(data, "results", "")
		v.RememberKeys("here")
		return v
	}
	first, second := open(0), open(1)
	for i := range int64(10) {
		put(first, i, textOf(i))
	}
	hits(t, second, 1) // It finds the slab.
	data.asked = 0
	if n := hits(t, first, 10) + hits(t, second, 10); n != 20 || data.asked != 0 {
		t.Errorf("%d hits asked for %d versions", n, data.asked)
	}
	data.number++
	if n := hits(t, open(2), 10) + hits(t, open(0), 10); n != 0 {
		t.Errorf("loaders that opened after a change had %d hits", n)
	}
}

func FuzzAnIndexFile(f *testing.F) {
	f.Add(recordOf(shortKey{}, location{size: 10}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var record [recordSize]byte
		copy(record[:], data)
		if key, at, valid := parseRecord(&record); valid && string(recordOf(key, at)) != string(record[:]) {
			t.Errorf("%x reads as %x, %+v", record, key, at)
		}
	})
}
