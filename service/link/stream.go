package link

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

// Stream carries messages of plain bytes both ways. One goroutine may send while another receives.
// A client whose Send fails with io.EOF learns the cause from Receive.
type Stream struct {
	raw interface {
		Context() context.Context
		SendMsg(any) error
		RecvMsg(any) error
	}
}

// Context ends with the stream.
func (s Stream) Context() context.Context { return s.raw.Context() }

// Send queues the parts as one message, and blocks while the reader is too far behind. It makes no copy,
// so the parts must never change afterwards.
func (s Stream) Send(parts ...[]byte) error {
	message := make(mem.BufferSlice, len(parts))
	for i, part := range parts {
		message[i] = mem.SliceBuffer(part)
	}
	return s.raw.SendMsg(message)
}

// SendCopy is Send for parts that the caller will use again.
func (s Stream) SendCopy(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	buffer := NewBuffer(size)
	*buffer = (*buffer)[:0]
	for _, part := range parts {
		*buffer = append(*buffer, part...)
	}
	return s.SendBuffer(buffer)
}

// SendBuffer sends one that NewBuffer gave, and frees it once it is written.
func (s Stream) SendBuffer(buffer *[]byte) error {
	return s.raw.SendMsg(mem.BufferSlice{mem.NewBuffer(buffer, buffers)})
}

// SendJSON sends a value as one message.
func (s Stream) SendJSON(value any) error {
	message, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Send(message)
}

// CloseSend tells the server that its client will send no more. A handler does that by returning.
func (s Stream) CloseSend() error {
	if client, ok := s.raw.(grpc.ClientStream); ok {
		return client.CloseSend()
	}
	return nil
}

// Receive returns the next message, or io.EOF after the last.
func (s Stream) Receive() (message []byte, err error) {
	err = s.raw.RecvMsg(messageFunc(func(data mem.BufferSlice) { message = data.Materialize() }))
	return message, err
}

// ReceiveWith lets read copy the next message from gRPC's buffers to wherever its parts belong.
// The reader is valid only during the call.
func (s Stream) ReceiveWith(read func(message io.Reader, size int) error) error {
	var message *mem.Reader
	if err := s.raw.RecvMsg(messageFunc(func(data mem.BufferSlice) { message = data.Reader() })); err != nil {
		return err
	}
	defer message.Close()
	return read(message, message.Remaining())
}

// ReceiveJSON reads a message that SendJSON sent.
func (s Stream) ReceiveJSON(value any) error {
	message, err := s.Receive()
	if err != nil {
		return err
	}
	return json.Unmarshal(message, value)
}

// messageFunc is shown a message, which gRPC frees when it returns.
type messageFunc func(mem.BufferSlice)

type codec struct{}

func (codec) Name() string { return "cedar" }

func (codec) Marshal(value any) (mem.BufferSlice, error) {
	if message, ok := value.(mem.BufferSlice); ok {
		return message, nil
	}
	return nil, fmt.Errorf("a link cannot send a %T", value)
}

func (codec) Unmarshal(data mem.BufferSlice, into any) error {
	take, ok := into.(messageFunc)
	if !ok {
		return fmt.Errorf("a link cannot receive a %T", into)
	}
	take(data)
	return nil
}
