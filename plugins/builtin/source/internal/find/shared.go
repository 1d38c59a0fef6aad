package find

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// SharedListings lets the loaders of one process, such as the ranks of a machine, list the same files once.
// T is whatever else a listing finds out. The zero value is ready.
type SharedListings[T any] struct {
	mu      sync.Mutex
	entries map[string]*sharedListing[T]
}

type sharedListing[T any] struct {
	users int // callers, and listings that are alive; under the mutex of SharedListings

	turn    chan struct{}
	listing weak.Pointer[storage.Listing] // so that it goes with the last loader
	extra   T
	started time.Time
}

// Get returns what list gives, which must depend only on the key and the files' names. An earlier caller's
// listing will do if it was started after this call, or if its folders have not changed.
func (s *SharedListings[T]) Get(ctx context.Context, key string, list func() (*storage.Listing, T, error)) (_ *storage.Listing, extra T, err error) {
	asked := time.Now()
	e := s.hold(key)
	defer s.release(key)
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, extra, ctx.Err()
	}
	if listing := e.listing.Value(); listing != nil && (e.started.After(asked) || listing.Current(ctx)) {
		return listing, e.extra, nil
	}
	started := time.Now()
	listing, extra, err := list()
	if err != nil {
		return nil, extra, err
	}
	e.listing, e.extra, e.started = weak.Make(listing), extra, started
	s.hold(key)
	runtime.AddCleanup(listing, s.release, key)
	return listing, extra, nil
}

func (s *SharedListings[T]) hold(key string) *sharedListing[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[string]*sharedListing[T]{}
	}
	if s.entries[key] == nil {
		s.entries[key] = &sharedListing[T]{turn: make(chan struct{}, 1)}
	}
	s.entries[key].users++
	return s.entries[key]
}

func (s *SharedListings[T]) release(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[key].users--
	if s.entries[key].users == 0 {
		delete(s.entries, key)
	}
}

// ListingKey is a key for SharedListings, from the folder where relative paths start and the parameters that choose files.
func ListingKey(dir string, params ...[]string) string {
	absolute, _ := filepath.Abs(dir) // If that fails, so does the listing of a relative path.
	return fmt.Sprintf("%q %q %q", absolute, os.Getenv("HOME"), params)
}
