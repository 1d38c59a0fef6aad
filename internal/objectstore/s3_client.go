package objectstore

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// s3 reads buckets in any region of one endpoint.
type s3 struct {
	endpoint  *url.URL
	transport http.RoundTripper
	region    string                  // where a bucket is looked for first
	keys      aws.CredentialsProvider // nil if there are none
	pays      bool
	relayed   bool

	mu      sync.Mutex
	buckets map[string]s3Client
}

// s3Client signs for one region with one set of keys.
type s3Client struct {
	minio.Core
	region string
	keys   aws.Credentials
}

// call makes a request, and makes it again if the reply says that the bucket is in another region.
func (s *s3) call(ctx context.Context, bucket string, request func(minio.Core) error) error {
	keys, err := Retrieve(ctx, s.keys)
	if err != nil {
		return credentialsFault(err)
	}
	client, err := s.client(bucket, "", keys)
	if err != nil {
		return err
	}
	err = request(client.Core)
	if region := rightRegion(err); region != "" && region != client.region && !s.relayed {
		if client, err = s.client(bucket, region, keys); err != nil {
			return err
		}
		err = request(client.Core)
	}
	return s.explain(err)
}

func rightRegion(err error) string {
	switch reply := minio.ToErrorResponse(err); reply.StatusCode {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest:
		return reply.Region
	}
	return ""
}

// client returns the one for a bucket. An empty region means the one that it had.
func (s *s3) client(bucket, region string, keys aws.Credentials) (s3Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.buckets[bucket]
	// With no region minio would ask for it, which takes a permission that readers seldom have.
	region = cmp.Or(region, known.region, s.region)
	if known.region == region && known.keys == keys {
		return known, nil
	}
	client, err := minio.New(s.endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken),
		Secure: s.endpoint.Scheme == "https", Region: region, MaxRetries: 1,
		Transport: s3Transport{s.transport, keys, region, s.pays},
	})
	if err != nil {
		return s3Client{}, permanent{fmt.Errorf("the S3 endpoint %s: %w", s.endpoint.Host, err)}
	}
	client.SetS3EnableDualstack(false)
	if s.buckets == nil {
		s.buckets = map[string]s3Client{}
	}
	s.buckets[bucket] = s3Client{minio.Core{Client: client}, region, keys}
	return s.buckets[bucket], nil
}

// s3Transport does what minio has no means for: it adds the payer's header to listings too, and keeps Retry-After.
type s3Transport struct {
	next   http.RoundTripper
	keys   aws.Credentials
	region string
	pays   bool
}

func (t s3Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.pays {
		request = Sign(request, t.keys, t.region, true)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		err = checkBusy(response)
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// denied is a reply of 403, which S3 also gives for a missing key unless the whole bucket may be listed.
type denied struct{ error }

func (s *s3) explain(err error) error {
	reply := minio.ToErrorResponse(err)
	switch status := reply.StatusCode; {
	case status == 0 || reply.Code == "RequestTimeout":
		return err
	case reply.Code == minio.NoSuchBucket:
		return permanent{fmt.Errorf("there is no bucket %q", reply.BucketName)}
	case status == http.StatusNotFound:
		return permanent{fs.ErrNotExist}
	case status == http.StatusRequestedRangeNotSatisfiable:
		return permanent{storage.ErrChanged}
	case s.relayed && rightRegion(err) != "":
		return refusal(fmt.Errorf("%w; the bucket is in %s, which the server's operator must give as its `region`", err, reply.Region))
	case status != http.StatusForbidden:
		return refusal(err)
	}
	advice := "check the credentials, and that they may list and read this folder"
	switch {
	case s.relayed:
		advice = "the server's operator must check the grant's credentials and `requester_pays`"
	case s.keys == nil:
		advice = "no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or " +
			instanceRoleVariable + "=1 for the machine's own role"
	case !s.pays:
		advice += ". If the requester pays for this bucket, agree to that with " + payerVariable + "=requester"
	}
	return refusal(denied{fmt.Errorf("access is denied (%s); %s", reply.Code, advice)})
}
