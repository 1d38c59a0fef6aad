package service

import (
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/arena"
)

// maxInline is the largest field that goes through the stream rather than shared memory.
const maxInline = 16 << 10

// batchEncoder writes the body of a batch message:
//
//	epoch i64, index i64, count of shared fields u32, offset of the inline frame u32
//	each shared field: its buffer's arena.Place as four u64, a length u32, and a frame's table of
//	  that length, whose payload offsets count from the start of the buffer
//	the inline frame, which is a whole frame with all other fields
//
// Each shared field is a loan of its own, so a client that keeps the labels does not keep the images.
type batchEncoder struct {
	memory   *arena.Arena // nil sends every field inline
	body     []byte
	inline   []record.Field
	payloads [][]byte
}

// encode lends the client the batch's buffers. The result is good until the next call.
func (e *batchEncoder) encode(fields []record.Field, epoch, index int64) []byte {
	e.body = le.AppendUint64(le.AppendUint64(e.body[:0], uint64(epoch)), uint64(index))
	e.body = append(e.body, make([]byte, 8)...)
	e.inline = e.inline[:0]
	for _, field := range fields {
		if !e.share(field) {
			e.inline = append(e.inline, field)
		}
	}
	e.body = append(e.body, make([]byte, -len(e.body)&15)...) // aligns the inline arrays
	start, frame := len(e.body), entries(e.inline...)
	le.PutUint32(e.body[16:], uint32(len(fields)-len(e.inline)))
	le.PutUint32(e.body[20:], uint32(start))
	e.body = append(e.body, make([]byte, record.FrameSize(frame))...)
	record.EncodeFrame(e.body[start:], frame)
	clear(e.inline)
	return e.body
}

// share appends one field as a shared one, unless it is better sent inline or memory has run out.
func (e *batchEncoder) share(field record.Field) bool {
	if e.memory == nil {
		return false
	}
	if e.lend(field) {
		return true
	}
	if field.Value.Size() <= maxInline {
		return false
	}
	// What does not lie in one buffer, such as a list of small items, is copied into one.
	frame := entries(field)
	copied, err := e.memory.Alloc(record.FrameSize(frame))
	if err != nil {
		return false
	}
	defer e.memory.Free(copied)
	record.EncodeFrame(copied, frame)
	place, _, _ := e.memory.Lend(copied)
	size := record.TableSize(frame)
	e.appendPlace(place, size)
	e.body = append(e.body, copied[:size]...)
	return true
}

func (e *batchEncoder) lend(field record.Field) bool {
	e.payloads = appendPayloads(e.payloads[:0], &field.Value)
	defer clear(e.payloads)
	place, within, ok := e.memory.Lend(e.payloads...)
	if ok {
		frame := entries(field)
		e.appendPlace(place, record.TableSize(frame))
		e.body = record.AppendTable(e.body, frame, within)
	}
	return ok
}

func (e *batchEncoder) appendPlace(p arena.Place, tableSize int) {
	for _, n := range [...]int64{p.SegmentOffset, p.SegmentSize, p.Offset, p.Size} {
		e.body = le.AppendUint64(e.body, uint64(n))
	}
	e.body = le.AppendUint32(e.body, uint32(tableSize))
}

func appendPayloads(payloads [][]byte, v *record.Value) [][]byte {
	if len(v.Data) > 0 {
		payloads = append(payloads, v.Data)
	}
	for i := range v.Items {
		payloads = appendPayloads(payloads, &v.Items[i])
	}
	return payloads
}

func entries(fields ...record.Field) []record.Entry {
	return []record.Entry{{Sample: record.Sample{Fields: fields}}}
}
