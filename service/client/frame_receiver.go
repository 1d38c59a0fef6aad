package client

import (
	"bytes"
	"io"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

const (
	smallestInPlace = 128 << 10
	// A field of up to largestCopied bytes leaves the buffer, so that holding labels does not hold images.
	largestCopied = 16 << 10
	// frameShift aligns a frame, which starts 32 bytes into its message, to 64.
	frameShift = 32
)

// frameReceiver receives a distant server's frames straight into the file for batches, and makes of each the
// message that a local server would have sent. The trainer then neither copies a batch nor faults it in.
type frameReceiver struct{ protocol.BatchEncoder }

func (r *frameReceiver) receive(in io.Reader, size int) ([]byte, error) {
	buffer, err := r.Memory.Alloc(frameShift + size)
	if err != nil {
		return nil, wire.Errorf(wire.Failed, "%v", err)
	}
	defer r.Memory.Free(buffer)
	if _, err := io.ReadFull(in, buffer[frameShift:]); err != nil {
		return nil, err
	}
	view, err := protocol.ViewBatch(buffer[frameShift:])
	if err != nil || len(view.Shared) > 0 {
		return nil, wire.Errorf(wire.Failed, "it sent a batch that is not one frame")
	}
	batch, samples, err := view.Fields(nil)
	if err != nil {
		return nil, wire.Errorf(wire.Failed, "%v", err)
	}
	for i := range batch.Fields {
		if value := &batch.Fields[i].Value; value.Size() <= largestCopied {
			*value = value.Clone()
		}
	}
	return bytes.Clone(r.Encode(batch.Fields, view.Epoch, view.Index, samples)), nil
}
