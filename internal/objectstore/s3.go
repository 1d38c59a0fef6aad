package objectstore

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/minio/minio-go/v7"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

type s3 struct {
	client    minio.Core
	anonymous bool
}

func splitURL(name string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(name, "s3://"), "/")
	return bucket, key
}

// stampOf allows for listings, which quote the tag where replies' headers are given bare.
func stampOf(o minio.ObjectInfo) uint64 { return xxhash.Sum64String(strings.Trim(o.ETag, `"`)) }

func (s *s3) stat(ctx context.Context, name string) (storage.Info, error) {
	bucket, key := splitURL(name)
	if key != "" && !strings.HasSuffix(key, "/") {
		o, err := s.client.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		if err == nil && o.Size > 0 {
			return storage.Info{Size: o.Size, Stamp: stampOf(o)}, nil
		}
		if err != nil && minio.ToErrorResponse(err).StatusCode != http.StatusNotFound {
			return storage.Info{}, s.explain(err)
		}
		// Some servers and tools stand an empty object in for a folder.
		below, listErr := s.page(ctx, bucket, key+"/", "", 1)
		switch {
		case len(below.entries) > 0:
			return storage.Info{IsFolder: true}, nil
		case err == nil:
			return storage.Info{Stamp: stampOf(o)}, nil
		case listErr == nil:
			listErr = permanent{fs.ErrNotExist}
		}
		return storage.Info{}, listErr
	}
	below, err := s.page(ctx, bucket, key, "", 1)
	if err == nil && len(below.entries) == 0 {
		err = permanent{fs.ErrNotExist}
	}
	return storage.Info{IsFolder: true}, err
}

func (s *s3) get(ctx context.Context, name string, offset, n int64) (io.ReadCloser, uint64, error) {
	bucket, key := splitURL(name)
	var opts minio.GetObjectOptions
	opts.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+n-1))
	body, o, header, err := s.client.GetObject(ctx, bucket, key, opts)
	if err != nil {
		return nil, 0, s.explain(err)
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
		var err error
		result, err = s.client.ListObjectsV2(bucket, prefix, "", token, "/", keys)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return p, ctx.Err()
	case err := <-done:
		if err != nil {
			return p, s.explain(err)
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

func (s *s3) explain(err error) error {
	reply := minio.ToErrorResponse(err)
	switch status := reply.StatusCode; {
	case reply.Code == minio.NoSuchBucket:
		err = fmt.Errorf("there is no bucket %q", reply.BucketName)
	case status == http.StatusNotFound:
		err = fs.ErrNotExist
	case status == http.StatusRequestedRangeNotSatisfiable:
		err = storage.ErrChanged
	case reply.Code == "RequestTimeout":
		return err
	case reply.Region != "" && (status == http.StatusMovedPermanently || status == http.StatusBadRequest):
		err = fmt.Errorf("%w; the bucket is in %s, so set AWS_REGION to that", err, reply.Region)
	case status == http.StatusForbidden && s.anonymous:
		err = fmt.Errorf("access is denied, and no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"AWS_PROFILE, or %s=1 for the machine's own role", instanceRoleVariable)
	case status == http.StatusForbidden:
		err = fmt.Errorf("access is denied (%s); check the credentials, and that they may list and read this bucket", reply.Code)
	}
	return byStatus(reply.StatusCode, err)
}
