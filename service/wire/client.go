package wire

import (
	"context"
	"math"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cedar-engine/cedar-engine/service/link"
)

// Client calls a server. Errors from the server or the network are an Error.
type Client struct{ Conn *link.Conn }

// start opens a call, sends its first message unless that is nil, and reads the answer. The call ends with ctx.
func (c Client) start(ctx context.Context, method string, first, answer any) (link.Stream, error) {
	s, err := c.Conn.Open(ctx, "/"+service+"/"+method, versionKey, version)
	if status.Code(err) == codes.Unavailable {
		return s, &Error{Reason: Unavailable, Message: status.Convert(err).Message(), Unreachable: true}
	} else if err != nil {
		return s, received(ctx, err)
	}
	if first != nil {
		_ = s.SendJSON(first) // Only a receive learns why a call has ended.
	}
	return s, received(ctx, receiveJSON(s, math.MaxInt, answer))
}

// Job is the client's end of a session: a byte stream, which one goroutine may read while another
// writes. Why the job ended shows in Read alone.
type Job struct {
	ID string
	// Shared means that the server took the file for batches.
	Shared bool
	byteStream
	ctx context.Context
}

func (j *Job) Read(into []byte) (int, error) {
	n, err := j.byteStream.Read(into)
	return n, received(j.ctx, err)
}

// CloseWrite says that the client is done. No Write may run beside it or follow it.
func (j *Job) CloseWrite() error { return j.stream.CloseSend() }

// Start asks for a job, which lasts until ctx ends. It offers the server memory, unless that is nil.
func (c Client) Start(ctx context.Context, request Request, memory *os.File) (*Job, error) {
	var w welcome
	s, err := c.start(ctx, "Session", request, &w)
	if err != nil {
		return nil, err
	}
	job := &Job{ID: w.Job, byteStream: byteStream{stream: s}, ctx: ctx}
	job.Shared = memory != nil && handOver(ctx, w, memory) == nil
	_ = s.SendJSON(ready{job.Shared}) // Read learns of a failure.
	return job, nil
}

// Upload runs send, which is a bundle's Send, against the tenant's store.
func (c Client) Upload(ctx context.Context, send func(link.Stream) error) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	s, err := c.start(ctx, "Upload", nil, new(bool))
	if err != nil {
		return err
	}
	return received(ctx, send(s))
}

// Jobs lists the jobs that the token may see.
func (c Client) Jobs(ctx context.Context) (list []JobInfo, err error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	_, err = c.start(ctx, "Jobs", nil, &list)
	return list, err
}

// Plugins lists the tenant's plugins that start with prefix.
func (c Client) Plugins(ctx context.Context, prefix string) (list PluginList, err error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	_, err = c.start(ctx, "Plugins", prefix, &list)
	return list, err
}

// Cancel ends a job for good.
func (c Client) Cancel(ctx context.Context, id string) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	_, err := c.start(ctx, "Cancel", id, new(bool))
	return err
}
