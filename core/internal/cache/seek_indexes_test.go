package cache

import (
	"log/slog"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
)

func TestSamplesLeaveIndexesTheirRoomInEachTier(t *testing.T) {
	const room, setAside, indexes = 100_000, 30_000, 20
	for _, cfg := range []Config{{Memory: room}, {Dir: t.TempDir(), Disk: room, DiskIndex: 1 << 30}} {
		cfg.Budget, cfg.Log = &memory.Budget{}, slog.Default()
		store := Open(cfg)
		kept, samples := store.SeekIndexes("indexes", "", "", setAside), store.View(numbered{}, "samples", "")
		var n int64
		for ; samples.HasRoom(); n++ {
			put(samples, n, string(make([]byte, 5000)))
		}
		for i := range byte(indexes) {
			kept.Put([16]byte{1 + i}, make([]byte, 1000))
		}
		if p := kept.(seekIndexes).view.inMemory; p != nil {
			p.index.Wait()
		}
		for i := range byte(indexes) {
			kept.Get([16]byte{1 + i})
		}
		if hits := store.Stats().IndexHits; hits != indexes || n < 12 {
			t.Errorf("%+v kept %d indexes after %d samples", cfg, hits, n)
		}
		store.Close()
	}
}
