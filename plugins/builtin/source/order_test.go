package source_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// shuffled keeps of some segments what decides the order.
func shuffled(segments []op.Extent) (firsts []int64) {
	for _, e := range segments {
		if !e.Scatter {
			firsts = append(firsts, e.First)
		}
	}
	return firsts
}

func TestTheOrderIsTheSameOnDiskAndOnAServer(t *testing.T) {
	dir := t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	for name, c := range map[string]struct {
		length, rows      int
		blocks, alternate bool
	}{
		"little":        {1 << 10, 5 << 10, false, false},
		"small-records": {8 << 10, 33 << 7, true, true},
		"large-records": {64 << 10, 33 << 4, false, true},
	} {
		path := write(t, dir, name, strings.Repeat(strings.Repeat("x", c.length)+"\n", c.rows))
		local, remote := open(t, "lines", params{"path": path}).Info(), open(t, "lines", params{"path": server.URL + "/" + name}).Info()
		if local.Fingerprint != remote.Fingerprint || !slices.Equal(shuffled(local.Segments), shuffled(remote.Segments)) {
			t.Errorf("%s has two orders", name)
		}
		if len(shuffled(local.Segments)) > 0 != c.blocks || len(local.Alternatives) > 0 != c.alternate {
			t.Fatalf("%s has %d segments and %d alternatives", name, len(local.Segments), len(local.Alternatives))
		}
		for _, other := range slices.Concat(local.Alternatives, remote.Alternatives) {
			want := open(t, "lines", params{"path": path, "shuffle_by": map[bool]string{true: "sample", false: "block"}[c.blocks]}).Info()
			if other.Fingerprint != want.Fingerprint || !slices.Equal(shuffled(other.Segments), shuffled(want.Segments)) {
				t.Errorf("the alternative of %s is not the other order", name)
			}
		}
	}
}
