package source_test

import (
	"archive/tar"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// stream reads all shards. With reopen, each segment comes from a new reader, as after a resume.
func stream(t testing.TB, d op.Dataset, reopen bool) (items []op.Item, segments int, err error) {
	for shard := range d.Info().Shards {
		var r op.ShardReader
		for offset := int64(0); err == nil; segments++ {
			if r == nil {
				if r, err = d.(op.Streamed).OpenShard(t.Context(), shard, offset); err != nil {
					return nil, 0, err
				}
			}
			var c op.Chunk
			if offset, err = r.Next(&c, func(string) bool { return true }); reopen || err != nil {
				must(t, r.Close())
				r = nil
			}
			items = append(items, c.Items...)
		}
		if err != io.EOF {
			return nil, 0, err
		}
		err = nil
	}
	return items, segments, nil
}

// longShard has segments that end for either reason, a bad sample, and two archives in one file.
func longShard(t testing.TB) []byte {
	members := []string{"README=no", "bad.cls=cat", "bad.txt=x"}
	for i := range 300 {
		members = append(members, fmt.Sprintf("é%d.cls=%d", i, i), "._junk=x", fmt.Sprintf("é%d.jpg=%s", i, strings.Repeat("p", i/297<<20)))
	}
	return slices.Concat(shard(t, tar.FormatPAX, members...), shard(t, tar.FormatGNU, "é299.png=new"))
}

// streamsAsIndexed checks the shards at path against the index of their content.
func streamsAsIndexed(t *testing.T, path string, content []byte) {
	t.Helper()
	want := showAll(read(t, open(t, "webdataset", file(t, content, nil))))
	want[0] = "bad ! member bad.cls"
	var memory budget
	d, err := openIn(t, op.Env{Memory: &memory}, "webdataset", params{"path": path, "stream": true})
	must(t, err)
	for _, reopen := range []bool{false, true} {
		items, segments, err := stream(t, d, reopen)
		must(t, err)
		if expect(t, items, want...); segments != 3 {
			t.Errorf("got %d segments", segments)
		}
	}
	if memory.now.Load() != 0 || memory.peak.Load() == 0 {
		t.Errorf("%d bytes stay charged, of %d", memory.now.Load(), memory.peak.Load())
	}
}

func TestStreamedShardsReadAsIndexedOnes(t *testing.T) {
	content := longShard(t)
	for _, stored := range [][]byte{content, gzipped(t, content), zstded(t, string(content))} {
		streamsAsIndexed(t, write(t, t.TempDir(), "s.tar", stored), content)
	}
}

func TestAStreamedShardThatChangesIsFatal(t *testing.T) {
	dir := t.TempDir()
	d := open(t, "webdataset", params{"path": write(t, dir, "s.tar", shard(t, tar.FormatGNU, "a.cls=1")), "stream": true})
	write(t, dir, "s.tar", shard(t, tar.FormatGNU, "a.cls=1", "b.cls=2"))
	if _, _, err := stream(t, d, false); !op.IsFatal(err) {
		t.Errorf("got %v", err)
	}
}

func FuzzStreamedShard(f *testing.F) {
	f.Add(shard(f, tar.FormatPAX, "é.cls=1", "b.txt=x"))
	f.Fuzz(func(t *testing.T, content []byte) {
		d, err := openIn(t, op.Env{}, "webdataset", file(t, content, params{"stream": true}))
		if err == nil {
			_, _, err = stream(t, d, true)
		}
		if op.IsTransient(err) {
			t.Errorf("damage would be retried: %v", err)
		}
	})
}
