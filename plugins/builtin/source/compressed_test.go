package source_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lookup"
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
	table := lookup.New(d, nil)
	defer table.Close()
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
				err := table.Read(t.Context(), c, func(string) bool { return true })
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
			if info := d.Info(); info.Len != rows || shuffled(info.Segments) != nil {
				t.Fatalf("it has %d rows in %d blocks", info.Len, len(info.Segments))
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

func TestLargeCompressedFilesAreReadByBlock(t *testing.T) {
	d := open(t, "lines", file(t, gzipped(t, manyLines(160000)), nil))
	segments := d.Info().Segments
	if len(shuffled(segments)) < 20 {
		t.Fatalf("it has %d segments", len(segments))
	}
	for _, i := range rand.New(rand.NewPCG(3, 4)).Perm(len(segments)) {
		items, _, err := load(t, d, op.Cursor{Offset: segments[i].First})
		must(t, err)
		for row := range segments[i].Len {
			if string(items[row].Get("text").Data) != line(segments[i].First+row) {
				t.Fatalf("%s is wrong", items[row].Key)
			}
		}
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
