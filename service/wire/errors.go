package wire

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Reason says why a call or a job ended, and so whether the client tries again.
type Reason codes.Code

// The reasons. A client tries again only after Unavailable and Crashed.
const (
	Unauthenticated = Reason(codes.Unauthenticated)    // the token is missing, wrong or revoked
	Refused         = Reason(codes.FailedPrecondition) // by a quota or a limit, or as malformed
	NotFound        = Reason(codes.NotFound)           // also for what is another tenant's
	Cancelled       = Reason(codes.PermissionDenied)   // the job was ended on purpose
	Unavailable     = Reason(codes.Unavailable)        // the server is draining, or was lost
	Crashed         = Reason(codes.Aborted)            // the tenant's process died under the job
	Failed          = Reason(codes.Unknown)            // anything else
)

// Error is a refusal or an ending that reaches the client as it is.
type Error struct {
	Reason  Reason
	Message string
	// Unreachable means that no connection to a server could be made.
	Unreachable bool
}

// Errorf makes an Error.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// GRPCStatus is the error's form on the wire.
func (e *Error) GRPCStatus() *status.Status { return status.New(codes.Code(e.Reason), e.Message) }

// ReasonOf returns the Reason of the Error within err, or Failed.
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return Failed
}

// received turns what gRPC gave a client into an Error, or into the end of the client's own context.
func received(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == io.EOF {
		return Errorf(Unavailable, "the server ended the call")
	}
	s, ok := status.FromError(err)
	if !ok {
		return err
	}
	switch s.Code() {
	case codes.Canceled, codes.Internal: // A server that stops, or a proxy, resets the stream.
		return Errorf(Unavailable, "the connection was lost: %s", s.Message())
	case codes.Unimplemented:
		return Errorf(Refused, "this is not the address of `cedar-engine serve`: %s", s.Message())
	}
	return Errorf(Reason(s.Code()), "%s", s.Message())
}
