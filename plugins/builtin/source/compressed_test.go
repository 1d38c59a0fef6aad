package source_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func gzipped[T string | []byte](t testing.TB, content T) []byte {
	var out bytes.Buffer
	w, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	must(t, err)
	w.Name, w.Comment, w.Extra = "name", "comment", []byte("extra")
	_, err = w.Write([]byte(content))
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

func zstded(t testing.TB, content string) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	must(t, err)
	return w.EncodeAll([]byte(content), nil)
}

// line is the text of row i. A few rows are longer than a block.
func line(i int64) string {
	if i == 4000 || i == 13000 {
		return strings.Repeat(fmt.Sprint(i, " "), 600000)
	}
	return strings.Repeat(fmt.Sprint(i*2654435761%1000003, " "), 1+int(i%80))
}

func manyLines(n int64) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// checkLines reads the rows in the given order, from several goroutines.
func checkLines(t *testing.T, d op.Dataset, order []int) {
	t.Helper()
	var next atomic.Int64
	var readers sync.WaitGroup
	chunks := slices.Collect(slices.Chunk(order, 100))
	for range 4 {
		readers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(chunks)); i = next.Add(1) - 1 {
				c := &op.Chunk{}
				for _, index := range chunks[i] {
					c.Items = append(c.Items, op.Item{Index: int64(index)})
				}
				err := d.Read(t.Context(), c, func(string) bool { return true })
				for _, it := range c.Items {
					if err != nil || it.Err != nil || string(it.Get("text").Data) != line(it.Index) {
						t.Errorf("row %d is wrong: %v, %v", it.Index, err, it.Err)
						return
					}
				}
			}
		})
	}
	readers.Wait()
}

func TestCompressedFilesReadInAnyOrder(t *testing.T) {
	const rows = 20000
	text := manyLines(rows)
	third := len(text) / 3
	for name, content := range map[string][]byte{
		"plain": []byte(text), "gzip": gzipped(t, text), "zstd": zstded(t, text),
		"gzip members": slices.Concat(gzipped(t, text[:third]), gzipped(t, ""), gzipped(t, text[third:]), make([]byte, 100)),
		"zstd frames":  slices.Concat(zstded(t, text[:third]), zstded(t, text[third:])),
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, "lines", file(t, content, nil))
			if info := d.Info(); info.Len != rows || info.Blocks != nil {
				t.Fatalf("it has %d rows in %d blocks", info.Len, len(info.Blocks))
			}
			checkLines(t, d, rand.New(rand.NewPCG(1, 2)).Perm(rows))
		})
	}
}

type budget struct{ now, peak atomic.Int64 }

func (b *budget) Charge(n int64) {
	if now := b.now.Add(n); now > b.peak.Load() {
		b.peak.Store(now)
	}
}

// rationed is a budget that gives sources 5 MiB.
type rationed struct {
	budget
	reserved atomic.Int64
}

func (*rationed) Ration() int64 { return 5 << 20 }

func (r *rationed) Reserve(n int64) bool {
	fits := r.reserved.Add(n) <= r.Ration() || n <= 0
	if !fits {
		r.reserved.Add(-n)
	}
	return fits
}

func TestBlocksPastTheRationWaitOnDisk(t *testing.T) {
	p := file(t, zstded(t, manyLines(30000)), params{"shuffle_by": "block"})
	for cache, writable := range map[string]bool{t.TempDir(): true, write(t, t.TempDir(), "file", ""): false} {
		t.Setenv("CEDAR_CACHE_DIR", cache)
		var log bytes.Buffer
		memory := &rationed{}
		p["index_dir"] = t.TempDir()
		d, err := openIn(t, op.Env{Memory: memory, Log: slog.New(slog.NewTextHandler(&log, nil))}, "lines", p)
		must(t, err)
		checkLines(t, d, blockOrder(d.Info()))
		left, _ := filepath.Glob(filepath.Join(cache, "blocks", "*"))
		must(t, d.Close())
		if peak := memory.peak.Load(); peak <= memory.Ration() != writable || strings.Contains(log.String(), "cannot wait on disk") == writable {
			t.Errorf("with a folder that is writable: %v, it held %d bytes and logged %s", writable, peak, &log)
		}
		if len(left) > 0 || memory.now.Load() != 0 || memory.reserved.Load() != 0 {
			t.Errorf("it leaves %v, %d bytes charged and %d reserved", left, memory.now.Load(), memory.reserved.Load())
		}
	}
}

// blockOrder shuffles as the executor does: the blocks, and then the samples of each 8.
func blockOrder(info op.DatasetInfo) (order []int) {
	random := rand.New(rand.NewPCG(3, 4))
	ends := append(slices.Clone(info.Blocks[1:]), info.Len)
	for window := range slices.Chunk(random.Perm(len(info.Blocks)), 8) {
		start := len(order)
		for _, b := range window {
			for i := info.Blocks[b]; i < ends[b]; i++ {
				order = append(order, int(i))
			}
		}
		random.Shuffle(len(order)-start, func(i, j int) { order[start+i], order[start+j] = order[start+j], order[start+i] })
	}
	return order
}

func TestLargeCompressedFilesAreReadByBlock(t *testing.T) {
	const rows = 280000
	memory := &budget{}
	text := manyLines(rows)
	d, err := openIn(t, op.Env{Memory: memory}, "lines", file(t, gzipped(t, text), nil))
	must(t, err)
	if len(d.Info().Blocks) < 36 {
		t.Fatalf("it has %d blocks", len(d.Info().Blocks))
	}
	checkLines(t, d, blockOrder(d.Info()))
	must(t, d.Close())
	if peak := memory.peak.Load(); peak == 0 || peak > int64(len(text))*3/4 || memory.now.Load() != 0 {
		t.Errorf("it held up to %d bytes of %d, and holds %d once closed", peak, len(text), memory.now.Load())
	}
}

func TestDamagedCompressionIsRefused(t *testing.T) {
	text := manyLines(300)
	for _, whole := range [][]byte{gzipped(t, text), zstded(t, text)} {
		for _, cut := range []int{1, 6, len(whole) / 2, len(whole) - 5} {
			refused(t, "lines", file(t, whole[:len(whole)-cut], nil), "cut short")
		}
		refused(t, "lines", file(t, append(slices.Clone(whole), "something else"...), nil), "damaged")
		whole[len(whole)/2] ^= 1
		refused(t, "lines", file(t, whole, nil), "data is")
	}
	bomb := bytes.Repeat(zstded(t, strings.Repeat(strings.Repeat(" ", 1<<16)+"\n", 64)), 1000)
	refused(t, "lines", file(t, bomb, nil), "max_expansion")
}
