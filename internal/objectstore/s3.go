package objectstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/minio/minio-go/v7"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

func splitURL(name string) (bucket, key string) {
	_, path, _ := strings.Cut(name, "://")
	bucket, key, _ = strings.Cut(path, "/")
	return bucket, key
}

// stampOf allows for listings, which quote the tag where replies' headers are given bare.
func stampOf(o minio.ObjectInfo) uint64 { return xxhash.Sum64String(strings.Trim(o.ETag, `"`)) }

func (s *s3) stat(ctx context.Context, name string) (storage.Info, error) {
	bucket, key := splitURL(name)
	if key == "" || strings.HasSuffix(key, "/") {
		below, err := s.page(ctx, bucket, key, "", 1)
		if err == nil && len(below.entries) == 0 {
			err = permanent{fs.ErrNotExist}
		}
		return storage.Info{IsFolder: true}, err
	}
	var o minio.ObjectInfo
	err := s.call(ctx, bucket, func(c minio.Core) (err error) {
		o, err = c.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		return err
	})
	if err == nil && o.Size > 0 {
		return storage.Info{Size: o.Size, Stamp: stampOf(o)}, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !isDenied(err) {
		return storage.Info{}, err
	}
	// Some servers and tools stand an empty object in for a folder.
	below, listErr := s.page(ctx, bucket, key+"/", "", 1)
	switch {
	case len(below.entries) > 0:
		return storage.Info{IsFolder: true}, nil
	case listErr != nil && !isDenied(listErr):
		return storage.Info{}, listErr
	case err == nil:
		return storage.Info{Stamp: stampOf(o)}, nil
	case listErr == nil && isDenied(err):
		return storage.Info{}, s.absentOr(ctx, bucket, key, err)
	}
	return storage.Info{}, cmp.Or(listErr, err)
}

func isDenied(err error) bool {
	_, ok := errors.AsType[denied](err)
	return ok
}

// absentOr tells a missing key from a forbidden one, by the listing that a policy for the key's folder allows.
func (s *s3) absentOr(ctx context.Context, bucket, key string, denial error) error {
	first, err := s.page(ctx, bucket, key, "", 1)
	switch {
	case errors.Is(err, roots.ErrNotGranted):
		return denial
	case err != nil:
		return err
	case len(first.entries) > 0 && first.entries[0].name == "":
		return denial
	}
	return permanent{fs.ErrNotExist}
}

func (s *s3) get(ctx context.Context, name string, _ uint64, offset, n int64) (body io.ReadCloser, stamp uint64, err error) {
	bucket, key := splitURL(name)
	var opts minio.GetObjectOptions
	opts.Set("Range", byteRange(offset, n))
	var o minio.ObjectInfo
	var header http.Header
	err = s.call(ctx, bucket, func(c minio.Core) (err error) {
		body, o, header, err = c.GetObject(ctx, bucket, key, opts)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return body, stampOf(o), seek(body, header, offset)
}

func (s *s3) list(ctx context.Context, folder, token string) (page, error) {
	const mostKeys = 1000
	bucket, prefix := splitURL(folder)
	return s.page(ctx, bucket, prefix, token, mostKeys)
}

// page calls the one method of minio that takes a token. That takes no context, so a call that is
// given up runs on until the transport's own deadline.
func (s *s3) page(ctx context.Context, bucket, prefix, token string, keys int) (p page, err error) {
	var result minio.ListBucketV2Result
	done := make(chan error, 1)
	go func() {
		done <- s.call(ctx, bucket, func(c minio.Core) (err error) {
			result, err = c.ListObjectsV2(bucket, prefix, "", token, "/", keys)
			return err
		})
	}()
	select {
	case <-ctx.Done():
		return p, ctx.Err()
	case err := <-done:
		if err != nil {
			return p, err
		}
	}
	for _, o := range result.Contents {
		p.entries = append(p.entries, entry{strings.TrimPrefix(o.Key, prefix), storage.Info{Size: o.Size, Stamp: stampOf(o)}})
	}
	for _, folder := range result.CommonPrefixes {
		p.entries = append(p.entries, entry{strings.TrimSuffix(strings.TrimPrefix(folder.Prefix, prefix), "/"), storage.Info{IsFolder: true}})
	}
	if result.IsTruncated {
		p.next = result.NextContinuationToken
	}
	return p, nil
}
