// Package objectstore is a storage.Store for s3://, https:// and http:// URLs.
package objectstore

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Store remembers each object as it first saw it, and fails with storage.ErrChanged on any other
// version. It retries faults that may pass, and connects to nothing before it is used.
type Store struct {
	s3      func() (backend, error)
	web     *web
	retrier *retrier

	mu   sync.RWMutex
	seen map[uint64]object // by a hash of the name
}

type object struct {
	size           int64
	stamp, touched uint64
}

func (o object) info() storage.Info {
	return storage.Info{Size: o.size, Stamp: o.stamp, Touched: o.touched}
}

// backend is one protocol. Each call is one attempt, whose error is permanent if it is so marked.
type backend interface {
	stat(ctx context.Context, name string) (storage.Info, error)
	// get returns n bytes from offset on, and the stamp of the object that they are from.
	get(ctx context.Context, name string, offset, n int64) (body io.ReadCloser, stamp uint64, err error)
	// list returns a page of a folder, whose name ends in a slash. The first page's token is empty.
	list(ctx context.Context, folder, token string) (page, error)
}

type page struct {
	entries []entry
	next    string // the next page's token, if there is one
}

type entry struct {
	name string
	info storage.Info
}

// New makes a Store. S3 is set up from the AWS variables and profiles. The log, which may be nil, is told of waits.
func New(log *slog.Logger) *Store {
	return &Store{retrier: newRetrier(log), s3: sync.OnceValues(newS3), web: newWeb(), seen: map[uint64]object{}}
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     20 * time.Second,
		// Offsets count stored bytes, so a file must not be decompressed on its way.
		DisableCompression: true,
	}
}

func (s *Store) backend(name string) (backend, error) {
	switch scheme, _, _ := strings.Cut(name, "://"); scheme {
	case "s3":
		return s.s3()
	case "http", "https":
		return s.web, nil
	default:
		return nil, fmt.Errorf("%s: the scheme %s:// is not supported; use s3:// or https://", name, scheme)
	}
}

func (s *Store) remember(name string, info storage.Info) storage.Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	hash := xxhash.Sum64String(name)
	if _, ok := s.seen[hash]; !ok {
		s.seen[hash] = object{info.Size, info.Stamp, info.Touched}
	}
	return s.seen[hash].info()
}

// Stat asks the server only about what the Store has not yet seen.
func (s *Store) Stat(ctx context.Context, name string) (info storage.Info, err error) {
	s.mu.RLock()
	known, ok := s.seen[xxhash.Sum64String(name)]
	s.mu.RUnlock()
	if ok {
		return known.info(), nil
	}
	b, err := s.backend(name)
	if err != nil {
		return info, err
	}
	err = s.retrier.do(ctx, name, func(ctx context.Context, _ func()) (err error) {
		info, err = b.stat(ctx, name)
		return err
	})
	if err != nil || info.IsFolder {
		return info, err
	}
	return s.remember(name, info), nil
}

// Open sends no request for an object that was listed.
func (s *Store) Open(ctx context.Context, name string) (storage.File, error) {
	info, err := s.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	if info.IsFolder {
		return nil, fmt.Errorf("%s is a folder", name)
	}
	b, err := s.backend(name)
	return &file{b, s.retrier, name, info}, err
}
