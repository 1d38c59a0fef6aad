package core_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// tap keeps a copy of each request on its way to a peer.
type tap struct {
	*peer
	lock     sync.Mutex
	requests [][]byte
}

func (t *tap) Call(ctx context.Context, request []byte, alloc func(int) []byte) ([]byte, error) {
	t.lock.Lock()
	t.requests = append(t.requests, slices.Clone(request))
	t.lock.Unlock()
	return t.peer.Call(ctx, request, alloc)
}

// No request may bring a worker down.
func FuzzAnswer(f *testing.F) {
	text := document(6, "costly, keep_x, copies, noise, {batch: 2}")
	same := &tap{peer: new(world).serve(f, text, core.Options{})}
	other := &tap{peer: (&world{version: 1}).serve(f, text, core.Options{})}
	for _, p := range []*tap{same, other} {
		l := open(f, text, core.Options{Peers: listing(p), RemoteOnly: true})
		epoch(f, l)
		check(f, l.Close())
		for _, request := range p.requests {
			f.Add(request)
		}
	}
	f.Fuzz(func(_ *testing.T, request []byte) {
		_, _ = same.host.Answer(context.Background(), append(record.NewAligned(len(request))[:0], request...), record.NewAligned)
	})
}

func TestAHostRefusesAnotherVersion(t *testing.T) {
	host := new(world).serve(t, document(6, "add"), core.Options{}).host
	_, err := host.Answer(context.Background(), []byte{2, 0, 0, 0, 0, 0, 0, 0}, record.NewAligned)
	wantError(t, err, "version 2", "the same release")
}
