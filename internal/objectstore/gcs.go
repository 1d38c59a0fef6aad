package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

const headerGeneration = "X-Goog-Generation"

// gcs reads Google Cloud Storage. An object's stamp is its generation.
type gcs struct {
	service Service
	// advice follows a refusal of access.
	advice string
}

type gcsObject struct {
	Name       string
	Size       int64  `json:"size,string"`
	Generation uint64 `json:"generation,string"`
}

func (o gcsObject) info() storage.Info { return storage.Info{Size: o.Size, Stamp: o.Generation} }

func gcsRequest(action Action, name string) Request {
	bucket, key := splitURL(name)
	return Request{Action: action, Place: bucket, Path: key}
}

func (g *gcs) stat(ctx context.Context, name string) (storage.Info, error) {
	request := gcsRequest(Describe, name)
	if request.Path != "" && !strings.HasSuffix(name, "/") {
		var o gcsObject
		response, err := g.ask(ctx, request)
		if err == nil {
			err = decodeReply(response, &o)
		}
		if !errors.Is(err, fs.ErrNotExist) && !isDenied(err) {
			return o.info(), err
		}
		// A policy for a folder need not cover the object of that name.
		info, listErr := g.statFolder(ctx, name+"/")
		if isDenied(listErr) || errors.Is(listErr, fs.ErrNotExist) {
			return storage.Info{}, err
		}
		return info, listErr
	}
	return g.statFolder(ctx, strings.TrimSuffix(name, "/")+"/")
}

func (g *gcs) statFolder(ctx context.Context, folder string) (storage.Info, error) {
	below, err := g.list(ctx, folder, "")
	if err == nil && len(below.entries) == 0 && below.next == "" {
		err = permanent{fs.ErrNotExist}
	}
	return storage.Info{IsFolder: true}, err
}

func (g *gcs) get(ctx context.Context, name string, stamp uint64, offset, n int64) (io.ReadCloser, uint64, error) {
	request := gcsRequest(Read, name)
	request.Range = byteRange(offset, n)
	if stamp != 0 {
		request.Version = strconv.FormatUint(stamp, 10)
	}
	response, err := g.ask(ctx, request)
	if err != nil {
		return nil, 0, err
	}
	if generation, err := strconv.ParseUint(response.Header.Get(headerGeneration), 10, 64); err == nil {
		stamp = generation
	}
	return response.Body, stamp, seek(response.Body, response.Header, offset)
}

func (g *gcs) list(ctx context.Context, folder, token string) (page, error) {
	var reply struct {
		Items         []gcsObject
		Prefixes      []string
		NextPageToken string
	}
	request := gcsRequest(List, folder)
	request.Cursor = token
	response, err := g.ask(ctx, request)
	if err == nil {
		err = decodeReply(response, &reply)
	}
	p := page{next: reply.NextPageToken}
	for _, o := range reply.Items {
		p.entries = append(p.entries, entry{strings.TrimPrefix(o.Name, request.Path), o.info()})
	}
	for _, prefix := range reply.Prefixes {
		p.entries = append(p.entries, entry{strings.TrimSuffix(strings.TrimPrefix(prefix, request.Path), "/"), storage.Info{IsFolder: true}})
	}
	return p, err
}

func (g *gcs) ask(ctx context.Context, r Request) (*http.Response, error) {
	if !bucketForm.MatchString(r.Place) {
		return nil, permanent{errors.New("it must be like gs://bucket/folder/")}
	}
	response, err := send(ctx, g.service, r)
	if err != nil {
		return nil, err
	}
	status := response.StatusCode
	if status == http.StatusOK || status == http.StatusPartialContent {
		return response, nil
	}
	_ = response.Body.Close() // Its text names the account, which a tenant is not to learn.
	switch {
	case status == http.StatusNotFound && r.Action == List:
		return nil, permanent{fmt.Errorf("there is no bucket %q", r.Place)}
	case status == http.StatusNotFound:
		return nil, permanent{fs.ErrNotExist}
	case status == http.StatusRequestedRangeNotSatisfiable:
		return nil, permanent{storage.ErrChanged}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, refusal(denied{fmt.Errorf("access is denied (%s); %s", answers(status), g.advice)})
	case status == http.StatusBadRequest:
		return nil, refusal(fmt.Errorf("%s; if the requester pays for this bucket, name the project to bill in %s, or in a grant's `billing_project`",
			answers(status), billingVariable))
	}
	return nil, refusal(errors.New(answers(status)))
}
