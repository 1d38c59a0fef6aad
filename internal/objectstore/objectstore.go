// Package objectstore is a storage.Store for s3://, gs://, hf://, https:// and http:// URLs.
package objectstore

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Store remembers each object as it first saw it, and fails with storage.ErrChanged on any other
// version. It retries faults that may pass, and connects to nothing before it is used.
type Store struct {
	s3, gcs func() (backend, error)
	hub     func() (*hub, error)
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
	rangeReader
	// list returns a page of a folder, whose name ends in a slash. The first page's token is empty.
	list(ctx context.Context, folder, token string) (page, error)
}

type rangeReader interface {
	// get returns n bytes from offset on, and the stamp of the object that they are from. Wanted is the stamp that it should have.
	get(ctx context.Context, name string, wanted uint64, offset, n int64) (body io.ReadCloser, stamp uint64, err error)
}

type page struct {
	entries []entry
	next    string // the next page's token, if there is one
}

type entry struct {
	name string
	info storage.Info
}

// New makes a Store. Each service is set up from its usual variables and files. The log is told of waits, and the
// revisions say which commits of the Hub to read. Both may be nil.
func New(env op.Env) *Store {
	s := &Store{retrier: newRetrier(env.Log), s3: sync.OnceValues(newS3), gcs: sync.OnceValues(newGCS), web: newWeb(), seen: map[uint64]object{}}
	s.hub = sync.OnceValues(func() (*hub, error) { return newHub(s.retrier, env.Revisions) })
	return s
}

// HasFolders is true of a URL whose store can list, and whose path is plain text with no escapes and no query.
func HasFolders(name string) bool { return storage.IsURL(name) && !isWeb(name) }

// IsTop reports whether a URL is a bucket, a repository or a server, and so has no folder above it.
func IsTop(folder string) bool {
	if IsHub(folder) {
		n, _ := parseHubName(folder)
		return n.path == ""
	}
	return storage.IsURL(folder) && strings.Count(strings.TrimSuffix(folder, "/"), "/") == 2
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
	case "gs":
		return s.gcs()
	case "http", "https":
		return s.web, nil
	default:
		return nil, fmt.Errorf("%s: the scheme %s:// is not supported; use s3://, gs://, hf:// or https://", name, scheme)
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
	if IsHub(name) {
		h, err := s.hub()
		if err != nil {
			return info, err
		}
		return h.Stat(ctx, name)
	}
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
	if IsHub(name) {
		h, err := s.hub()
		if err != nil {
			return nil, err
		}
		return h.Open(ctx, name)
	}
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
