package wire

import (
	"context"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/cedar-engine/cedar-engine/service/link"
)

// greetWithin is how long a client may take over each message that comes before the real work.
const greetWithin = 30 * time.Second

// Backend is the server. An error of its own reaches the client: see Reason.
type Backend interface {
	// Enter comes first in every call, before any message is read. It checks the caller, and if it
	// accepts them runs serve and returns its error. Ending the context that it passes ends the call,
	// with that context's cause.
	Enter(ctx context.Context, caller Caller, serve func(context.Context, Account) error) error
}

// Caller is what a call says of itself. The token is empty if there is none.
type Caller struct{ Token, Method string }

// Account is what one caller may do.
type Account interface {
	// Run admits a job and runs it. It calls accept once it has admitted the job, and relays the
	// Session until ctx or either side ends.
	Run(ctx context.Context, request Request, accept func(id string) (*Session, error)) error
	// Upload takes the caller's plugins and assets, with bundle.Store.Receive. If ctx ends, the
	// call does so without waiting for it, and its stream then fails.
	Upload(ctx context.Context, stream link.Stream) error
	Jobs(ctx context.Context) ([]JobInfo, error)
	Cancel(ctx context.Context, id string) error
	Plugins(ctx context.Context, prefix string) (PluginList, error)
}

// Session is the server's end of a job. Read gives io.EOF when the client is done. A Read or a Write
// that is blocked returns once Run has, so Run must not wait for one.
type Session struct {
	byteStream
	// Memory is the file for batches of a client on this machine, or nil. Its position is where the
	// job's buffers start. It is closed when Run returns.
	Memory *os.File
}

type server struct {
	backend Backend
	socket  *MemorySocket
}

type handler func(ctx context.Context, account Account, s link.Stream) error

// Register adds the protocol to a gRPC server. With a nil socket, all clients get frames.
func Register(to *grpc.Server, backend Backend, socket *MemorySocket) {
	s, methods := server{backend, socket}, map[string]link.Handler{}
	for name, handle := range map[string]handler{"Session": s.session, "Upload": upload, "Jobs": jobs, "Cancel": cancel, "Plugins": plugins} {
		methods[name] = s.method(name, handle)
	}
	link.Register(to, service, methods)
}

func (s server) method(name string, handle handler) link.Handler {
	return func(call link.Stream) error {
		caller := Caller{Token: link.Token(call.Context()), Method: name}
		return s.backend.Enter(call.Context(), caller, func(ctx context.Context, account Account) error {
			if theirs := link.Header(call.Context(), versionKey); theirs != version {
				return Errorf(Refused, "the client speaks protocol %.16q and the server %q: install the server's version of cedar-engine", theirs, version)
			}
			err := handle(ctx, account, call)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		})
	}
}

// await gives up on a receive, which gRPC itself ends only when the handler has returned.
func await[T any](ctx context.Context, receive func() (T, error)) (none T, _ error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := receive()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func greeting[T any](ctx context.Context, s link.Stream) (T, error) {
	ctx, stop := context.WithTimeoutCause(ctx, greetWithin, Errorf(Unavailable, "the client sent nothing for %v", greetWithin))
	defer stop()
	return await(ctx, func() (value T, err error) {
		err = receiveJSON(s, maxGreeting, &value)
		return value, err
	})
}

func (s server) session(ctx context.Context, account Account, call link.Stream) error {
	request, err := greeting[Request](ctx, call)
	if err != nil {
		return err
	}
	session := &Session{byteStream: byteStream{stream: call}}
	defer func() { session.Memory.Close() }()
	return account.Run(ctx, request, func(id string) (*Session, error) {
		w := welcome{Job: id}
		if s.socket != nil {
			w.MemorySocket, w.Ticket = s.socket.name, s.socket.issue()
		}
		var answer ready
		err := call.SendJSON(w)
		if err == nil {
			answer, err = greeting[ready](ctx, call)
		}
		if s.socket != nil {
			session.Memory = s.socket.redeem(w.Ticket)
		}
		if err == nil && answer.Shared != (session.Memory != nil) {
			err = Errorf(Unavailable, "the hand-over of shared memory did not finish")
		}
		return session, err
	})
}

func jobs(ctx context.Context, account Account, call link.Stream) error {
	list, err := account.Jobs(ctx)
	if err != nil {
		return err
	}
	return call.SendJSON(list)
}

func cancel(ctx context.Context, account Account, call link.Stream) error {
	id, err := greeting[string](ctx, call)
	if err == nil {
		err = account.Cancel(ctx, id)
	}
	if err != nil {
		return err
	}
	return call.SendJSON(true)
}

func plugins(ctx context.Context, account Account, call link.Stream) error {
	prefix, err := greeting[string](ctx, call)
	if err != nil {
		return err
	}
	list, err := account.Plugins(ctx, prefix)
	if err != nil {
		return err
	}
	return call.SendJSON(list)
}

func upload(ctx context.Context, account Account, call link.Stream) error {
	if err := call.SendJSON(true); err != nil {
		return err
	}
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, account.Upload(ctx, call) })
	return err
}
