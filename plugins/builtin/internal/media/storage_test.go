//go:build cgo && linux

package media

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/indexdir"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lru"
)

// counted is a file that counts what is read of it.
type counted struct {
	data         []byte
	stamp        uint64
	reads, bytes atomic.Int64
	err          error
}

func (c *counted) Info() storage.Info { return storage.Info{Size: int64(len(c.data)), Stamp: c.stamp} }
func (c *counted) Close() error       { return nil }

func (c *counted) ReadAt(_ context.Context, p []byte, offset int64) error {
	c.reads.Add(1)
	c.bytes.Add(int64(len(p)))
	copy(p, c.data[offset:][:len(p)])
	return c.err
}

func (c *counted) take() (reads, bytes int64) { return c.reads.Swap(0), c.bytes.Swap(0) }

func forgetTables() { recent.SetLimits(lru.Limits{}) }

func TestAClipOfALongRemoteFileFetchesLittle(t *testing.T) {
	s := named("h264.mp4")
	const repeats = 400
	runFFmpeg(fmt.Sprintf("-stream_loop %d -i h264.mp4 -map 0:v -c copy long.mp4", repeats-1))
	file := &counted{data: must(os.ReadFile(inScratch("long.mp4")))}
	in := Input{File: file, Name: "s3://bucket/long.mp4"}
	table := must(Index(t.Context(), in))
	header := int64(len(after(file.data, "moov", 0)))
	if reads, bytes := file.take(); table.Len() != repeats*len(s.frames) || reads > 5 || bytes > header+200<<10 {
		t.Errorf("listing %d frames took %d reads of %d bytes, for a header of %d", table.Len(), reads, bytes, header)
	}

	forgetTables()
	const first = 300 * 60
	sums := must(checksums(t.Context(), in, first+5, first+13, first+21))
	if reads, bytes := file.take(); reads != 1 || bytes > int64(len(s.data))/2 {
		t.Errorf("a clip took %d reads of %d bytes", reads, bytes)
	}
	for n, sum := range sums {
		if sum != s.frames[n-first].Sum {
			t.Errorf("frame %d is wrong", n)
		}
	}

	file.err = op.Transient(errors.New("the store is down"))
	if _, err := checksums(t.Context(), in, 100); err != file.err {
		t.Errorf("decoding gives %v", err)
	}
}

func TestTablesAreBuiltOnceAndNeverStale(t *testing.T) {
	s, other := named("h264-open.mkv"), named("xvid-packed.avi")
	file := &counted{data: s.data}
	in := Input{File: file, Name: "/data/once.mkv"}
	var all sync.WaitGroup
	tables := make([]*Table, 4)
	for i := range tables {
		all.Go(func() { tables[i] = must(Index(t.Context(), in)) })
	}
	all.Wait()
	if tables[0] != tables[1] || tables[1] != tables[2] || tables[2] != tables[3] {
		t.Error("the table was built more than once")
	}

	builds := func() bool {
		forgetTables()
		file.take()
		must(Index(t.Context(), in))
		reads, _ := file.take()
		return reads > 0
	}
	if builds() {
		t.Error("the stored table was not used")
	}
	s.expect(t, in, 9, 10, 48)

	stored := must(filepath.Glob(indexdir.Path("once.mkv.*")))[0]
	content := must(os.ReadFile(stored))
	content[len(content)/2] ^= 1
	check(os.WriteFile(stored, content, 0o666))
	if !builds() || builds() {
		t.Error("a damaged table must be replaced")
	}

	file.data, file.stamp = other.data, 1
	other.expect(t, in, 9, 10, 48)
	if builds() || len(must(filepath.Glob(indexdir.Path("once.mkv.*")))) != 1 {
		t.Error("a changed file's table must replace the old one")
	}
}

type budget struct{ atomic.Int64 }

func (b *budget) Charge(bytes int64) { b.Add(bytes) }

func closeIdleHelpers() {
	for h := takeIdle(); h != nil; h = takeIdle() {
		h.close()
	}
}

func TestMemoryIsFlatAndCounted(t *testing.T) {
	closeIdleHelpers()
	rng, memory := rand.New(rand.NewPCG(7, 8)), new(budget)
	// resident is the helper's own memory, in bytes.
	resident := func(clips int) (bytes int64) {
		for range clips {
			s := corpus()[rng.IntN(len(corpus()))]
			// A file with no name is listed anew each time.
			s.expect(t, Input{File: &counted{data: s.data}, Memory: memory}, randomFrames(rng, len(s.frames))...)
		}
		must(fmt.Sscan(string(after(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", helpers()[0]))), "RssAnon:", 0)), &bytes))
		return bytes << 10
	}
	early, late := resident(*requests/6), resident(*requests/3)
	t.Logf("the helper has %d bytes and then %d, and %d are charged", early, late, memory.Load())
	if late > early+4<<20 || memory.Load() < late/2 {
		t.Error("memory grows, or is not charged")
	}
	if closeIdleHelpers(); memory.Load() != 0 || len(helpers()) != 0 {
		t.Errorf("%d bytes stay charged, and the helpers %v stay", memory.Load(), helpers())
	}
}
