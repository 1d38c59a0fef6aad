package tenant

import (
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/cedar-engine/cedar-engine/internal/objectstore"
)

// Only these cross the broker.
var (
	requestHeaders  = []string{"Range", "Accept-Encoding", "Authorization"}
	responseHeaders = []string{"Content-Length", "Content-Range", "Content-Type", "Etag", "Last-Modified"}
	listParameters  = []string{"list-type", "prefix", "delimiter", "continuation-token", "max-keys", "encoding-type"}
)

func copyHeaders(to, from http.Header, names []string) {
	for _, name := range names {
		if value := from.Get(name); value != "" {
			to.Set(name, value)
		}
	}
}

// fetch makes one GET or HEAD request, and follows no redirect.
func (b *broker) fetch(w http.ResponseWriter, r *http.Request) {
	a := b.access.Load()
	target, err := url.Parse(r.Header.Get(targetHeader))
	switch {
	case err != nil:
		fail(w, errors.New("it is not a valid URL"))
	case target.Scheme == "s3":
		b.fetchS3(w, r, a, target)
	case target.Scheme == "hf" || target.Scheme == "gs":
		b.fetchService(w, r, a, target)
	case a.AllowsURL(target):
		request := (&http.Request{Method: r.Method, URL: target, Header: http.Header{}}).WithContext(r.Context())
		copyHeaders(request.Header, r.Header, requestHeaders)
		b.forward(w, request, func(response *http.Response) {
			copyHeaders(w.Header(), response.Header, []string{"Location"})
			w.WriteHeader(response.StatusCode)
		})
	default:
		b.refuse(w, target.Scheme+"://"+target.Host+target.Path, "URLs", a.URLs)
	}
}

// forward copies a successful reply, and leaves any other to unsuccessful.
func (b *broker) forward(w http.ResponseWriter, request *http.Request, unsuccessful func(*http.Response)) {
	response, err := b.transport.RoundTrip(request)
	if err != nil {
		fail(w, err)
		return
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		copyHeaders(w.Header(), response.Header, []string{"Etag", "Last-Modified", "Retry-After", "X-Amz-Bucket-Region"})
		unsuccessful(response)
		return
	}
	copyHeaders(w.Header(), response.Header, responseHeaders)
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // A reply that was cut must not seem whole.
	}
}

// fetchS3 builds a request of its own from the parts that it has checked, so it signs nothing but the read of
// an object or the listing of a folder.
func (b *broker) fetchS3(w http.ResponseWriter, r *http.Request, a *access, target *url.URL) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(target.Path, "/"), "/")
	grant, ok := a.Object(bucket, key)
	query := url.Values{}
	if key == "" {
		for _, name := range listParameters {
			if value := target.Query().Get(name); value != "" {
				query.Set(name, value)
			}
		}
		query.Set("list-type", "2")
		grant, ok = a.Listing(bucket, query.Get("prefix"))
	}
	if !ok {
		var granted []string
		for _, g := range a.S3 {
			granted = append(granted, g.Prefix)
		}
		b.refuse(w, "s3://"+bucket+"/"+key+query.Get("prefix"), "S3 prefixes", granted)
		return
	}
	address := grant.Endpoint + s3utils.EncodePath("/"+bucket+"/"+key) + strings.TrimSuffix("?"+s3utils.QueryEncode(query), "?")
	request, err := http.NewRequestWithContext(r.Context(), r.Method, address, nil)
	keys, keysErr := objectstore.Retrieve(r.Context(), a.keys[grant])
	if err = errors.Join(err, keysErr); err != nil {
		b.spec.Log.Error("cannot make a request to S3", "prefix", grant.Prefix, "error", err)
		fail(w, errors.New("the server cannot get its credentials for S3; its log says why"))
		return
	}
	copyHeaders(request.Header, r.Header, []string{"Range"})
	request = objectstore.Sign(request, keys, grant.Region, grant.RequesterPays)
	b.forward(w, request, func(response *http.Response) { writeS3Error(w, response) })
}

// writeS3Error keeps only the code of an error, since S3 quotes the signed request, with its key and token.
func writeS3Error(w http.ResponseWriter, response *http.Response) {
	var reply struct {
		XMLName          xml.Name `xml:"Error"`
		Code, BucketName string
		Region           string
	}
	err := xml.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&reply)
	if w.WriteHeader(response.StatusCode); err == nil {
		_ = xml.NewEncoder(w).Encode(reply) // The process may have given up.
	}
}
